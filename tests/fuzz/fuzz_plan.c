/* Plan files. No mutation gets past a checksum, so an input may also be {"choices": ...,
 * "packings": ...}. That is framed here, with the right identity and checksums where it has none.
 */
#include <string.h>

#include "base/numbers/arith.h"
#include "fuzz.h"
#include "plan/file/identity.h"
#include "plan/file/sections.h"
#include "session/model.h"

enum {
    DATA_BYTES = 16 << 10
};

static const uint8_t data[DATA_BYTES];

static json_t *identity(void)
{
    static json_t *described;
    if (described)
        return described;
    heft_options *options = sample_options();
    heft_model *model = open_sample(options);
    require(model, "the sample can be opened");
    const heft_planner *planner = model->planner;
    described = json_pack("{so so so}", "model", heft_describe_model(&planner->files), "machine",
                          heft_describe_machine(planner->selector), "options",
                          heft_describe_options(planner->selector));
    heft_model_close(model);
    heft_options_destroy(options);
    return described;
}

static void add_checksums(json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        json_int_t bytes = json_integer_value(json_object_get(item, "bytes"));
        heft_checksum checksum =
            heft_checksum_of(data, (size_t)heft_clamp(bytes, 0, DATA_BYTES), (heft_share){1});
        if (!json_object_get(item, "checksum"))
            json_object_set_new(item, "checksum", json_string(checksum.text));
    }
}

/* NULL if the input lacks a section. */
static const char *frame(json_t *input, heft_arena *arena)
{
    heft_sections sections = {json_object_get(input, "choices"),
                              json_object_get(input, "packings")};
    if (!json_is_object(sections.choices) || !json_is_object(sections.packings))
        return NULL;
    json_object_update_missing(sections.choices, identity());
    add_checksums(json_object_get(sections.packings, "items"));
    const char *front = heft_sections_format(&sections, arena);
    require(front, "the sections can be written");
    size_t length = strlen(front);
    char *whole = heft_arena_alloc(arena, length + DATA_BYTES, 1);
    memcpy(whole, front, length + 1);
    return as_file(whole, length + DATA_BYTES);
}

int fuzz_plan(const uint8_t *bytes, size_t size)
{
    heft_arena arena = {0};
    json_t *input = json_loadb((const char *)bytes, size, 0, NULL);
    const char *framed = frame(input, &arena);
    json_decref(input);

    heft_options *options = sample_options();
    set_option(options, "plan", framed ? framed : as_file(bytes, size));
    set_option(options, "mmap", "off"); /* a sanitizer cannot see where a mapped file ends */
    heft_model *model = open_sample(options);
    require(model && run_sample(model, &arena).type != HEFT_NO_TYPE, "a plan is only advice");
    heft_model_close(model);
    heft_options_destroy(options);
    heft_arena_release(&arena);
    return 0;
}
