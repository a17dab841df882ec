/* Puts the seeds and findings in tests/fuzz/inputs through their targets, without a fuzzer. */
#include <glob.h>
#include <stdio.h>

#include "base/system/file.h"
#include "fuzz.h"
#include "support/check.h"

typedef struct target {
    const char *name;
    int (*run)(const uint8_t *bytes, size_t size);
} target;

static void replay(void **state)
{
    const target *self = *state;
    char pattern[64];
    snprintf(pattern, sizeof pattern, "tests/fuzz/inputs/%s/*", self->name);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        heft_error error;
        heft_file file;
        fprintf(stderr, "%s\n", found.gl_pathv[i]);
        assert_ok(heft_file_read(found.gl_pathv[i], &file, &error), &error);
        self->run(file.bytes, file.size);
        heft_file_close(&file);
    }
    globfree(&found);
}

int main(void)
{
    static target targets[] = {{"costs", fuzz_costs}, {"model", fuzz_model},
                               {"npy", fuzz_npy},     {"picture", fuzz_picture},
                               {"plan", fuzz_plan},   {"rows", fuzz_rows},
                               {"rules", fuzz_rules}, {"settings", fuzz_settings}};
    struct CMUnitTest tests[sizeof targets / sizeof *targets];
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++)
        tests[i] = (struct CMUnitTest){targets[i].name, replay, .initial_state = &targets[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
