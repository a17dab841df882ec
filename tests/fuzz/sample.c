/* The model that rules and plan files are tried on. */
#include "engines/simd/engine.h"
#include "fuzz.h"
#include "session/context.h"
#include "support/card.h"
#include "support/open_on.h"

heft_options *sample_options(void)
{
    heft_options *options = bounded_options();
    set_option(options, "threads", "2");
    set_option(options, "spin_us", "0");
    set_option(options, "isa", "generic");
    set_option(options, "devices", "cpu,card");
    set_option(options, "timeout", "none");
    return options;
}

heft_model *open_sample(const heft_options *options)
{
    static const heft_engine *engines[] = {&heft_simd_engine, NULL, &heft_reference_engine, NULL};
    static heft_platform platform;
    for (const heft_engine *const *engine = card_platform.engines; *engine; engine++)
        if ((*engine)->devices)
            engines[1] = *engine;
    platform = card_platform;
    platform.engines = engines;
    reset_card();

    heft_error error;
    heft_model *model;
    heft_status status =
        heft_model_open_on(&platform, "tests/data/fuzz/model.onnx", options, &model, &error);
    return succeeded(status, &error) ? model : NULL;
}

heft_array run_sample(const heft_model *model, heft_arena *arena)
{
    heft_error error;
    heft_context *context;
    heft_array result = {0};
    require_ok(heft_context_create(model, &context, &error), &error);
    if (run_made_up(model, context, 1, arena)) {
        heft_tensor y;
        const char *explanation;
        require_ok(heft_context_output(context, "y", &y, &error), &error);
        heft_array borrowed = heft_array_make(y.type, y.rank, y.shape, y.data);
        require_ok(heft_array_clone(&borrowed, arena, &result, &error), &error);
        require_ok(heft_context_explain(context, &explanation, &error), &error);
    }
    heft_context_destroy(context);
    return result;
}
