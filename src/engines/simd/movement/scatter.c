/* ScatterND that copies whole runs of neighbouring indices. Exporters write an assignment to a
 * slice this way, with an index for every element. */
#include "engines/simd/streaming.h"
#include "ops/movement/movement.h"

static const char *rejects(const heft_site *site)
{
    const heft_array *indices = site->call.inputs[1];
    if (strcmp(heft_attr_string(site->call.node, "reduction", "none"), "none") != 0)
        return "the updates are reduced";
    return indices->dims[indices->rank - 1] == 0 ? "an index has no coordinates" : NULL;
}

/* How many of `most` indices differ only by counting up in the last coordinate. One that counts
 * from the end starts no run, since -1 and 0 are not neighbours. */
static int64_t run_length(const int64_t *first, int depth, int64_t most)
{
    int64_t start = first[depth - 1];
    int64_t length = 1;
    for (const int64_t *next = first + depth; start >= 0 && length < most;
         next += depth, length++) {
        uint64_t differs = (uint64_t)next[depth - 1] ^ ((uint64_t)start + (uint64_t)length);
        for (int i = 0; i < depth - 1; i++)
            differs |= (uint64_t)(next[i] ^ first[i]);
        if (differs)
            break;
    }
    return length;
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_array *x = call->inputs[0];
    const heft_array *indices = call->inputs[1];
    const heft_array *y = call->outputs[0];
    int depth = (int)indices->dims[indices->rank - 1];
    int64_t count = heft_dims_product(indices, 0, indices->rank - 1);
    int64_t slice = heft_dims_product(x, depth, x->rank);
    if (y->data != x->data)
        memcpy(y->data, x->data, heft_array_bytes(y));
    for (int64_t i = 0; i < count;) {
        int64_t length = run_length(heft_array_at(indices, i * depth), depth, count - i);

        /* If both ends of a run are in range, so is all of it. */
        int64_t start;
        int64_t last;
        HEFT_TRY(heft_read_coordinates(call, indices, i * depth, x, 0, depth, &start));
        if (length > 1)
            HEFT_TRY(
                heft_read_coordinates(call, indices, (i + length - 1) * depth, x, 0, depth, &last));
        heft_move_bytes(heft_array_at(y, start), heft_array_at(call->inputs[2], i * slice),
                        (size_t)(length * slice) * heft_element_size(y));
        i += length;
    }
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(scatter_runs) = {
    .engine = "simd",
    .name = "scatter_runs",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("ScatterND"), .input = HEFT_ALL_TYPES,
                                   .second = HEFT_I64}),
    .works_in_place = true,
    .rejects = rejects,
    .estimate = HEFT_SIMD(estimate_stream),
    .run = run,
};
