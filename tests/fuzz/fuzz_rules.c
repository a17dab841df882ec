/* Rules and the options that work with them, as lines such as "deny *winograd*". Whatever they
 * choose, the answer must be the same. */
#include <math.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "fuzz.h"

/* No others, since some name files to write. */
static const char *const names[] = {"prefer",   "force",         "deny",      "place",  "devices",
                                    "executor", "output_device", "scheduler", "strict", "optimize"};

static void set_options(heft_options *options, char *lines)
{
    heft_error error;
    while (lines) {
        char *value = strsep(&lines, "\n");
        const char *name = strsep(&value, " ");
        for (int i = 0; value && i < HEFT_COUNT(names); i++)
            if (strcmp(name, names[i]) == 0)
                succeeded(heft_options_set(options, name, value, &error), &error);
    }
}

static heft_array answer_under(const char *lines, size_t size, heft_arena *arena)
{
    heft_options *options = sample_options();
    set_options(options, heft_arena_string(arena, lines, size));
    heft_model *model = open_sample(options);
    heft_array answer = model ? run_sample(model, arena) : (heft_array){0};
    heft_model_close(model);
    heft_options_destroy(options);
    return answer;
}

static void check_answer(const heft_array *answer)
{
    static const char plainly[] = "force reference\noptimize off\ndevices cpu";
    static heft_arena lasting;
    static heft_array expected;
    if (expected.type == HEFT_NO_TYPE)
        expected = answer_under(plainly, strlen(plainly), &lasting);
    require(heft_same_shape(answer, &expected), "rules leave the shape alone");
    for (int64_t i = 0; i < heft_array_count(answer); i++)
        require(fabs(heft_get(answer, i) - heft_get(&expected, i)) < 1e-3,
                "rules leave the answer alone");
}

int fuzz_rules(const uint8_t *bytes, size_t size)
{
    heft_arena arena = {0};
    heft_array answer = answer_under((const char *)bytes, size, &arena);
    if (answer.type != HEFT_NO_TYPE)
        check_answer(&answer);
    heft_arena_release(&arena);
    return 0;
}
