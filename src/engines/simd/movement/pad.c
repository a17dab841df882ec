/* Pad that keeps channels last. The reference kernel already moves whole runs of bytes, so this
 * hands it the same problem with the axes in their order in memory. */
#include "engines/simd/streaming.h"

enum {
    PAD_X,
    PAD_AMOUNTS,
    PAD_VALUE,
    PAD_AXES,
    PAD_INPUTS
};

static heft_status run(const heft_site *site)
{
    const heft_call *given = &site->call;
    const heft_array *x = given->inputs[PAD_X];
    heft_call call = *given;
    call.share = site->share;
    if (heft_is_dense(x) && heft_is_dense(given->outputs[0]))
        return call.node->op->reference(&call);

    int order[HEFT_MAX_RANK] = {0};
    int64_t place[HEFT_MAX_RANK] = {0};
    for (int i = 1; i < x->rank; i++) {
        order[i] = i + 1 < x->rank ? i + 1 : 1;
        place[order[i]] = i;
    }
    const heft_array *listed = heft_optional_input(given, PAD_AXES);
    int64_t count = listed ? heft_array_count(listed) : x->rank;
    int64_t places[HEFT_MAX_RANK];
    for (int64_t i = 0; i < count; i++) {
        int axis;
        HEFT_TRY(heft_check_axis(given, listed ? heft_get_int(listed, i) : i, x->rank, &axis));
        places[i] = place[axis];
    }

    heft_array source = heft_permuted(x, order);
    heft_array target = heft_permuted(given->outputs[0], order);
    heft_array axes = heft_array_make(HEFT_INT64, 1, &count, places);
    call.inputs = (const heft_array *[]){&source, given->inputs[PAD_AMOUNTS],
                                         heft_input(given, PAD_VALUE), &axes};
    call.input_count = PAD_INPUTS;
    call.outputs = (heft_array *[]){&target};
    return call.node->op->reference(&call);
}

const heft_kernel HEFT_SIMD(pad) = {
    .engine = "simd",
    .name = "pad",
    .version = 2,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Pad"), .input = HEFT_ALL_TYPES}),
    .input_layout = HEFT_SIMD(nearest_input_layout),
    .output_layout = HEFT_SIMD(nearest_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .run = run,
};
