/* The sum of two quantised tensors, quantised again. It is the commonest chain in 8-bit models, and
 * so short that passing between instructions would take half of its time. */
#include "engines/simd/elementwise/levels.h"
#include "engines/simd/streaming.h"
#include "ops/fused/elementwise.h"
#include "ops/quantized/quantize.h"

enum {
    FIRST_TERM,
    SECOND_TERM,
    SUM,
    RESULT,
    STEPS,
    GROUP = BYTE_VECTORS * VEC_WIDTH
};

typedef struct job {
    heft_levels levels[STEPS];
    const uint8_t *terms[2];
    uint8_t *result;
    int64_t count;
} job;

static const heft_fused_step *steps_of(const heft_call *call)
{
    return ((const heft_fused_elementwise_params *)call->params)->steps;
}

/* A step's operand, if that is one of the node's inputs; else NULL. */
static const heft_array *input_of(const heft_call *call, int step, int operand)
{
    const heft_fused_step *at = &steps_of(call)[step];
    const int value = operand < at->node->input_count ? at->inputs[operand] : -1;
    return value >= 0 ? heft_input(call, value) : NULL;
}

static bool has_given_levels(const heft_call *call, int step)
{
    const heft_array *scale = input_of(call, step, HEFT_LINEAR_SCALE);
    const heft_array *zero = input_of(call, step, HEFT_LINEAR_ZERO_POINT);
    return scale && scale->type == HEFT_FLOAT32 && zero && heft_is_byte(zero->type) &&
           heft_array_count(zero) == 1;
}

static bool is_term(const heft_call *call, int step)
{
    const heft_node *node = steps_of(call)[step].node;
    const heft_array *x = input_of(call, step, 0);
    return heft_op_dequantizes(node->op) && node->outputs[0]->type == HEFT_FLOAT32 && x &&
           heft_same_shape(x, call->outputs[0]) && has_given_levels(call, step);
}

static const char *rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_fused_elementwise_params *fused = call->params;
    const heft_fused_step *steps = fused->steps;
    const int first = call->input_count; /* the number of the first step's result */
    const char *const reason = "it is not the quantised sum of two tensors of one shape";
    if (fused->step_count != STEPS || call->output_count != 1 || !is_term(call, FIRST_TERM) ||
        !is_term(call, SECOND_TERM) || !heft_node_is(steps[SUM].node, "Add"))
        return reason;
    bool adds_terms = heft_min(steps[SUM].inputs[0], steps[SUM].inputs[1]) == first &&
                      heft_max(steps[SUM].inputs[0], steps[SUM].inputs[1]) == first + SECOND_TERM;
    bool quantizes = heft_op_quantizes(steps[RESULT].node->op) &&
                     steps[RESULT].inputs[0] == first + SUM && has_given_levels(call, RESULT);
    return adds_terms && quantizes ? NULL : reason;
}

static heft_layout layout(const heft_site *site)
{
    const heft_array *x = input_of(&site->call, FIRST_TERM, 0);
    return HEFT_SIMD(channels_are_innermost)(x) ? HEFT_CHANNELS_LAST : HEFT_PLAIN;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)input;
    return layout(site);
}

/* Rounded by itself, as DequantizeLinear's result is. The compiler would fuse it with the sum. */
VEC_INLINE vec load_term(heft_levels levels, const uint8_t *from, int64_t left)
{
    return vec_fma(vec_load_steps(levels, from, left), vec_broadcast(levels.scale), vec_zero());
}

VEC_INLINE vec load_sum(const job *self, int64_t at, int64_t left)
{
    return load_term(self->levels[FIRST_TERM], self->terms[FIRST_TERM] + at, left) +
           load_term(self->levels[SECOND_TERM], self->terms[SECOND_TERM] + at, left);
}

static void add_groups(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const job self = *(const job *)argument; /* a copy cannot alias the result */
    const heft_levels levels = self.levels[RESULT];
    const heft_quantizer quantizer = heft_make_quantizer(levels);
    int64_t at = first * GROUP;
    end = heft_min(end * GROUP, self.count);
    for (; quantizer.is_exact && at + GROUP <= end; at += GROUP) {
        vec steps[BYTE_VECTORS];
        VEC_UNROLL
        for (int64_t v = 0; v < BYTE_VECTORS; v++)
            steps[v] = vec_quantize(&quantizer, load_sum(&self, at + v * VEC_WIDTH, VEC_WIDTH));
        store_steps(levels, self.result + at, steps, BYTE_VECTORS, VEC_WIDTH);
    }
    for (; at < end; at += VEC_WIDTH) {
        float sums[VEC_WIDTH];
        vec_store(sums, load_sum(&self, at, end - at));
        HEFT_SIMD(quantize_run)(levels, sums, self.result + at, heft_min(end - at, VEC_WIDTH));
    }
}

static heft_levels levels_of(const heft_call *call, int step)
{
    const heft_array *zero = input_of(call, step, HEFT_LINEAR_ZERO_POINT);
    return (heft_levels){zero->type, (float)heft_get(input_of(call, step, HEFT_LINEAR_SCALE), 0),
                         (int32_t)heft_get_int(zero, 0)};
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    job self = {.result = call->outputs[0]->data, .count = heft_array_count(call->outputs[0])};
    for (int step = FIRST_TERM; step <= SECOND_TERM; step++) {
        self.levels[step] = levels_of(call, step);
        self.terms[step] = input_of(call, step, 0)->data;
    }
    self.levels[RESULT] = levels_of(call, RESULT);
    heft_parallel_ranges(site->share, heft_ceil_div(self.count, GROUP), GROUP, add_groups, &self);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(level_sum) = {
    .engine = "simd",
    .name = "level_sum",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS(HEFT_FUSED_ELEMENTWISE), .input = HEFT_BYTE_TYPES}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .run = run,
};
