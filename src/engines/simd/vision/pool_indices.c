/* MaxPool with its indices, of plain arrays. A vector holds neighbouring outputs of one line. */
#include <math.h>

#include "engines/simd/streaming.h"
#include "engines/simd/vec/lookup.h"
#include "engines/simd/vision/elements.h"
#include "engines/simd/vision/pool_shape.h"

typedef int64_t wide_indices __attribute__((vector_size(2 * sizeof(vec))));

typedef struct indices_state {
    heft_window_axis axes[POOL_AXES];
    int64_t index_steps[POOL_AXES];
    int64_t lanes; /* as many as can be picked from one window */
} indices_state;

static const char *rejects(const heft_site *site)
{
    const char *problem = pool_shape_problem(&site->call);
    if (problem)
        return problem;
    if (!heft_output(&site->call, 0) || !heft_output(&site->call, 1))
        return "the maxima and their indices are not both wanted";
    heft_window_axis axes[POOL_AXES];
    pool_axes(&site->call, axes);
    const heft_window_axis *wide = &axes[POOL_WIDE];
    if (wide->taps * wide->dilation + wide->stride > 2 * wide->input + VEC_WINDOW)
        return "the window is much wider than the input";
    return heft_plane_size(site->call.inputs[0]) > INT32_MAX / 4 ? "the image is too large" : NULL;
}

static heft_status bind(heft_site *site)
{
    indices_state *state = site->state;
    bool column_major = ((const heft_pooling_params *)site->call.params)->column_major;
    pool_axes(&site->call, state->axes);
    int64_t step = 1;
    for (int i = 0; i < POOL_AXES; i++) {
        int axis = column_major ? i : POOL_AXES - 1 - i;
        state->index_steps[axis] = step;
        step *= state->axes[axis].input;
    }
    state->lanes = heft_min((VEC_WINDOW - 1) / state->axes[POOL_WIDE].stride + 1, VEC_WIDTH);
    return HEFT_OK;
}

typedef struct best {
    vec values;
    ivec indices; /* within the plane; -1 until a tap falls inside it */
} best;

/* From the VEC_WINDOW elements at `base`, of which only so many may be `left`. */
VEC_INLINE vec pick_elements(elements row, int64_t base, int64_t left, ivec indices)
{
    if (row.type == HEFT_FLOAT32)
        return vec_pick(vec_window_at((const float *)row.data + base, left), indices);
    float window[VEC_WINDOW];
    vec_store(window, load_elements(row, base, left));
    vec_store(window + VEC_WIDTH, left > VEC_WIDTH
                                      ? load_elements(row, base + VEC_WIDTH, left - VEC_WIDTH)
                                      : vec_zero());
    return vec_pick(vec_window_at(window, VEC_WINDOW), indices);
}

/* The first of equal elements wins, and NaN beats every number. `start` is where the first lane's
 * window starts in the row, and `offsets` has each lane's distance from that. */
VEC_INLINE void search_row(const indices_state *state, elements row, int64_t row_index,
                           int64_t start, ivec offsets, best *found)
{
    const heft_window_axis *wide = &state->axes[POOL_WIDE];
    for (int64_t t = 0; t < wide->taps && start < wide->input; t++, start += wide->dilation) {
        if (start <= -VEC_WINDOW)
            continue;
        int64_t base = heft_max(start, 0);
        ivec columns = offsets + (int32_t)start;
        ivec inside = (ivec)((uvec)columns < (uint32_t)wide->input);
        vec x = pick_elements(row, base, wide->input - base, (columns - (int32_t)base) & inside);
        ivec is_number =
            (ivec)vec_select(vec_equal(found->values, found->values), (vec)inside, vec_zero());
        ivec wins = (is_number & ~(x <= found->values)) | (inside & (found->indices < 0));
        uvec indices =
            (uvec)columns * (uint32_t)state->index_steps[POOL_WIDE] + (uint32_t)row_index;
        found->values = (vec)((wins & (ivec)x) | (~wins & (ivec)found->values));
        found->indices = (wins & (ivec)indices) | (~wins & found->indices);
    }
}

VEC_INLINE void store_indices(int64_t *to, ivec indices, int64_t plane_start, int64_t left)
{
    wide_indices wide = __builtin_convertvector(indices, wide_indices);
    wide += plane_start & ~(wide >> 63);
    if (left >= VEC_WIDTH)
        memcpy(to, &wide, sizeof wide);
    else
        memcpy(to, &wide, (size_t)left * sizeof *to);
}

/* Lanes beyond the state's hold nothing of use, and the next vector is stored over them. */
static void pool_lines(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const indices_state state = *(const indices_state *)site->state;
    const heft_window_axis *axes = state.axes;
    const heft_window_axis *wide = &axes[POOL_WIDE];
    const int64_t plane_size = heft_plane_size(site->call.inputs[0]);
    const float of_no_taps = site->call.inputs[0]->type == HEFT_FLOAT32 ? -INFINITY : 0;
    const ivec numbers = ivec_lane_numbers();
    const ivec offsets = (numbers & (numbers < (int32_t)state.lanes)) * (int32_t)wide->stride;
    const elements x = {site->call.inputs[0]->data, site->call.inputs[0]->type};
    elements values = {heft_array_at(site->call.outputs[0], first * wide->output), x.type};
    int64_t *indices = heft_array_at(site->call.outputs[1], first * wide->output);
    for (pool_line line = pool_line_at(axes, first); first < end; first++) {
        const elements plane = elements_after(x, line.image * plane_size);
        const pool_span high = pool_span_of(&axes[POOL_HIGH], line.row);
        for (int64_t at = 0; at < wide->output; at += state.lanes) {
            best found = {vec_broadcast(of_no_taps), (ivec){0} - 1};
            for (int64_t d = 0; d < line.deep.count; d++) {
                int64_t layer = line.deep.first + d * axes[POOL_DEEP].dilation;
                for (int64_t h = 0; h < high.count; h++) {
                    int64_t row = high.first + h * axes[POOL_HIGH].dilation;
                    search_row(
                        &state,
                        elements_after(plane, (layer * axes[POOL_HIGH].input + row) * wide->input),
                        layer * state.index_steps[POOL_DEEP] + row * state.index_steps[POOL_HIGH],
                        at * wide->stride - wide->pad_before, offsets, &found);
                }
            }
            int64_t left = (end - first) * wide->output - at;
            store_elements(values, at, found.values, left);
            store_indices(indices + at, found.indices, line.image * plane_size, left);
        }
        values = elements_after(values, wide->output);
        indices += wide->output;
        pool_next_line(axes, &line);
    }
}

static heft_status run(const heft_site *site)
{
    const int64_t output_cost = 16;
    const heft_array *y = site->call.outputs[0];
    int64_t cost = heft_round_up(y->dims[y->rank - 1], VEC_WIDTH) * output_cost;
    heft_parallel_ranges(site->share, heft_dims_product(y, 0, y->rank - 1), cost, pool_lines, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(pool_indices) = {
    .engine = "simd",
    .name = "pool_indices",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("MaxPool"), .input = HEFT_F32 | HEFT_BYTE_TYPES}),
    .rejects = rejects,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(indices_state),
    .bind = bind,
    .run = run,
};
