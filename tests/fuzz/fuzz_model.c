/* ONNX files: saving, import, passes, planning and runs. */
#include "fuzz.h"
#include "io/onnx/save.h"
#include "session/model.h"

static bool has_free_shapes(const heft_model *model)
{
    for (size_t i = 0; i < heft_model_input_count(model); i++)
        if (!heft_port_has_one_shape(heft_model_input(model, i)))
            return true;
    return false;
}

/* Whether it was loaded. */
static bool load_and_run(const uint8_t *bytes, size_t size, const heft_options *options)
{
    heft_error error;
    heft_model *model;
    heft_context *context;
    if (!succeeded(heft_model_open_memory(bytes, size, options, &model, &error), &error))
        return false;
    if (succeeded(heft_context_create(model, &context, &error), &error)) {
        heft_arena arena = {0};
        /* The second length binds the same plan again, and the third makes empty tensors. */
        if (run_made_up(model, context, 3, &arena) && has_free_shapes(model)) {
            run_made_up(model, context, 2, &arena);
            run_made_up(model, context, 0, &arena);
        }
        heft_context_destroy(context);
        heft_arena_release(&arena);
    }
    heft_model_close(model);
    return true;
}

static void save(const uint8_t *bytes, size_t size)
{
    heft_error error;
    const heft_onnx_source source = {.bytes = bytes, .size = size};
    succeeded(heft_onnx_save(&source, "/dev/null", &error), &error);
}

int fuzz_model(const uint8_t *bytes, size_t size)
{
    save(bytes, size);
    heft_options *options = bounded_options();
    set_option(options, "deny", "dnnl"); /* which no sanitizer sees into */
    if (load_and_run(bytes, size, options)) {
        set_option(options, "optimize", "off");
        set_option(options, "force", "reference");
        load_and_run(bytes, size, options);
    }
    heft_options_destroy(options);
    return 0;
}
