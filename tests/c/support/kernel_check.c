#include "support/kernel_check.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers/minifloat.h"
#include "engines/simd/engine.h"
#include "graph/build.h"
#include "ops/resolve.h"
#include "tune/sample.h"
#include "tune/trial.h"

/* How the inputs lie in memory before any conversion. */
typedef enum arrangement {
    ALL_PLAIN,
    ALL_CHANNELS_LAST,
    PADDED_ROWS,
    SCATTERED,
    ARRANGEMENT_COUNT
} arrangement;

enum {
    LIBRARY_SAMPLE = 10
};

static const kernel_target simd_target = {&heft_simd_engine};
static const kernel_target *current_target = &simd_target;

void case_set_target(const kernel_target *target)
{
    current_target = target ? target : &simd_target;
}

const kernel_target *case_target(void)
{
    return current_target;
}

static bool is_emulated(void)
{
    const char *setting = getenv("HEFT_TEST_BRIEF");
    return setting && strcmp(setting, "1") == 0;
}

bool has_own_kernels(heft_isa isa)
{
    const heft_engine *simd = &heft_simd_engine;
    return isa == HEFT_ISA_GENERIC || simd->kernels(isa) != simd->kernels((heft_isa)(isa - 1));
}

static bool is_brief(const kernel_case *test)
{
    return test->target->may_refuse || is_emulated();
}

bool is_tested(const heft_engine *engine, heft_isa isa)
{
    bool has_every_isa = engine == &heft_simd_engine && !is_emulated();
    return has_every_isa ? has_own_kernels(isa) : isa == heft_isa_best();
}

/* One arrangement of a case. */
typedef struct attempt {
    kernel_case *test;
    arrangement how;
    double tolerance;
    heft_array arrays[CASE_MAX_INPUTS];
    const heft_array *inputs[CASE_MAX_INPUTS];
    void *blocks[CASE_MAX_INPUTS];
    heft_weights *weights;
    heft_trial alone;
    heft_trial shared;
    heft_error error;
} attempt;

/* ---- Building a case ---- */

void case_start(kernel_case *test, const char *operator_name, uint64_t *random)
{
    *test =
        (kernel_case){.target = current_target, .device = current_target->device, .random = random};
    test->node = heft_node_new(heft_graph_new(&test->arena), NULL, operator_name);
    assert_non_null(test->node);
    case_add_output(test);
}

void case_add_output(kernel_case *test)
{
    heft_node *node = test->node;
    heft_graph_add_output(node->graph, heft_emit_output(node, node->output_count));
}

/* heft_fill_sample is for real numbers. */
static void fill(const heft_array *array, uint64_t *random)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz";
    if (heft_type_is(array->type, HEFT_REALS)) {
        heft_fill_sample(array, random);
    } else if (array->type == HEFT_STRING) {
        for (int64_t i = 0; i < heft_array_count(array); i++)
            ((const char **)array->data)[i] = letters + pick(random, 0, sizeof letters - 1);
    } else {
        for (size_t i = 0; i < heft_array_bytes(array); i++)
            ((uint8_t *)array->data)[i] = (uint8_t)pick(random, 1, 63);
    }
}

heft_array *case_input(kernel_case *test, heft_type type, int rank, const int64_t *dims)
{
    heft_node *node = test->node;
    assert_true(node->input_count < CASE_MAX_INPUTS);
    heft_array *array = &test->inputs[node->input_count];
    *array = heft_array_make(type, rank, dims, NULL);
    heft_error error;
    assert_ok(heft_array_allocate(array, &test->arena, &error), &error);
    fill(array, test->random);

    heft_value *value = heft_value_new(node->graph, "");
    assert_non_null(value);
    value->type = type;
    heft_node_set_input(node, node->input_count, value);
    return array;
}

heft_array *case_constant(kernel_case *test, heft_type type, int rank, const int64_t *dims)
{
    heft_array *array = case_input(test, type, rank, dims);
    test->constant[test->node->input_count - 1] = true;
    return array;
}

void case_scalar(kernel_case *test, heft_type type, double value)
{
    heft_put(case_constant(test, type, 0, NULL), 0, value);
}

void case_ints(kernel_case *test, int count, const int64_t *items)
{
    heft_array *array = case_constant(test, HEFT_INT64, SHAPE(count));
    for (int i = 0; i < count; i++)
        heft_put_int(array, i, items[i]);
}

void case_absent(kernel_case *test)
{
    heft_node_set_input(test->node, test->node->input_count, NULL);
}

heft_array random_shape(uint64_t *random, int least_rank, int most_rank)
{
    heft_array shape = {.rank = (int)heft_random_between(random, least_rank, most_rank)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = heft_random_between(random, 1, 4);
    if (shape.rank == 0)
        return shape;
    shape.dims[heft_random_between(random, 0, shape.rank - 1)] = heft_random_between(random, 1, 70);
    bool large = heft_random_between(random, 0, 7) == 0;
    while (large && heft_array_count(&shape) < 17000) {
        int64_t *dim = &shape.dims[heft_random_between(random, 0, shape.rank - 1)];
        *dim += *dim / 2 + 1;
    }
    return shape;
}

/* ---- Arranging the inputs ---- */

/* Leaves gaps between rows; if `scatter`, also shuffles the axes, and steps or runs backwards. */
static void spread(heft_array *array, bool scatter, uint64_t *random)
{
    int order[HEFT_MAX_RANK] = {0};
    for (int i = 0; i < array->rank; i++) {
        int64_t place = scatter ? heft_random_between(random, 0, i) : i;
        order[i] = order[place];
        order[place] = i;
    }
    int64_t stride = scatter && heft_random_between(random, 0, 3) == 0 ? 2 : 1;
    for (int i = array->rank - 1; i >= 0; i--) {
        bool backwards = scatter && heft_random_between(random, 0, 5) == 0;
        array->strides[order[i]] = backwards ? -stride : stride;
        stride = stride * array->dims[order[i]] + heft_random_between(random, 0, 2);
    }
}

/* Gives the array just the memory that its strides reach, after `lead` bytes. */
static void *allocate_exactly(heft_array *array, size_t lead)
{
    size_t before;
    size_t bytes = lead + heft_array_span(array, &before);
    char *block = heft_alloc_data(bytes);
    assert_non_null(block);
    memset(block, 0xff, bytes);
    array->data = block + lead + before;
    return block;
}

static void arrange_input(attempt *now, int index)
{
    kernel_case *test = now->test;
    heft_array *array = &now->arrays[index];
    *array = test->inputs[index];
    size_t lead = now->how == ALL_PLAIN ? 0 : heft_element_size(array);

    bool constant = test->constant[index];
    if (!constant || heft_array_count(array) > HEFT_SMALL_CONSTANT) {
        if (now->how == ALL_CHANNELS_LAST && !constant)
            heft_set_layout(array, HEFT_CHANNELS_LAST);
        else if (now->how >= PADDED_ROWS)
            spread(array, now->how == SCATTERED, test->random);
        if (constant || (index == 0 && (test->node->op->flags & HEFT_OP_UNALIGNED)))
            lead++;
    }
    now->blocks[index] = allocate_exactly(array, lead);
    heft_array_copy(array, &test->inputs[index]);
    now->inputs[index] = array;
    if (constant)
        test->node->inputs[index]->constant = array;
}

/* ---- Checking ---- */

static void fail_kernel(const attempt *now, heft_isa isa, const char *problem)
{
    const heft_site *site = &now->alone.site;
    const int *knobs = site->tuning.knobs;
    print_error("%s on %s at %s, tuning %d %d %d %d, arrangement %d\n", now->alone.kernel->name,
                site->call.node->op_type, heft_isa_name(isa), knobs[0], knobs[1], knobs[2],
                knobs[3], now->how);
    for (int i = 0; i < site->call.input_count; i++)
        if (now->inputs[i])
            print_error("  input %d: %s\n", i, heft_shape_text(now->inputs[i]).text);
    print_error("  output: %s\n", heft_shape_text(site->call.outputs[0]).text);
    fail_msg("%s", problem);
}

static void run_dirty(attempt *now, heft_trial *trial, const heft_kernel *kernel,
                      heft_tuning tuning)
{
    assert_ok(heft_trial_start(trial, kernel, tuning, now->weights), &now->error);
    assert_ok(heft_trial_poison(trial, trial == &now->alone ? 0xff : 0x7b), &now->error);
    assert_ok(heft_trial_run(trial), &now->error);
}

static double tolerance_for(const attempt *now, const heft_kernel *kernel)
{
    const double rounded_operands = 3e-2;
    const double rough_activations = 1e-3;
    if (!kernel->narrows || now->test->precision != HEFT_PRECISION_BF16)
        return now->tolerance;
    bool is_lossless = now->test->operands_fit_bf16 && !kernel->magnifies_rounding;
    return fmax(now->tolerance, is_lossless ? rough_activations : rounded_operands);
}

static bool may_be_dropped(const attempt *now, int input)
{
    const heft_node *node = now->test->node;
    return heft_has_bit(node->op->weight_inputs, input) && node->inputs[input] &&
           node->inputs[input]->constant && heft_fills_its_range(now->inputs[input]);
}

static bool has_same_bits(const heft_array *actual, const heft_array *expected)
{
    heft_array dense = *expected;
    dense.data = heft_alloc_data(heft_array_bytes(expected));
    assert_non_null(dense.data);
    heft_array_copy(&dense, actual);
    bool same = memcmp(dense.data, expected->data, heft_array_bytes(expected)) == 0;
    heft_free(dense.data);
    return same;
}

/* The weights that a kernel drops must come back as they were. */
static void check_inverse(attempt *now, heft_isa isa, const heft_kernel *kernel, heft_tuning tuning)
{
    heft_unpin_originals(now->weights);
    assert_ok(heft_trial_start(&now->alone, kernel, tuning, now->weights), &now->error);
    const heft_originals *originals = heft_weights_originals(now->weights);
    for (size_t i = 0; i < originals->count; i++) {
        heft_byte_range range = originals->items[i].range;
        heft_reuse_pages(range);
        if (originals->items[i].dropped)
            memset(range.start, 0x5a, range.size);
    }
    heft_pin_originals(now->weights);
    for (int i = 0; i < now->test->node->input_count; i++)
        if (may_be_dropped(now, i) && !has_same_bits(now->inputs[i], &now->test->inputs[i]))
            fail_kernel(now, isa, "its weights are not restored as they were");
}

static void check_tuning(attempt *now, heft_isa isa, const heft_kernel *kernel, heft_tuning tuning)
{
    if (!now->test->device && heft_weights_originals(now->weights)->count > 0)
        check_inverse(now, isa, kernel, tuning);
    double distance;
    run_dirty(now, &now->alone, kernel, tuning);
    assert_ok(heft_trial_error(&now->alone, &distance), &now->error);
    double tolerance = tolerance_for(now, kernel);
    if (distance > tolerance) {
        char problem[80];
        snprintf(problem, sizeof problem, "the error is %g, above %g", distance, tolerance);
        fail_kernel(now, isa, problem);
    }
    if (is_brief(now->test) && now->how == ALL_PLAIN)
        return;
    run_dirty(now, &now->shared, kernel, tuning);
    for (int i = 0; i < now->test->node->output_count; i++) {
        const heft_array *one = heft_trial_output(&now->alone, i);
        const heft_array *three = heft_trial_output(&now->shared, i);
        if (one && memcmp(one->data, three->data, heft_array_bytes(one)) != 0)
            fail_kernel(now, isa, "a second run, with three threads, gives other bits");
    }
}

/* Plain inputs meet every tuning; other arrangements the default one and one more. A brief check
 * gives plain inputs the default one, and the others the one more. */
static bool is_wanted(const attempt *now, int tuning, int64_t chosen)
{
    if (is_brief(now->test))
        return tuning == (now->how == ALL_PLAIN ? 0 : chosen);
    return now->how == ALL_PLAIN || tuning == 0 || tuning == chosen;
}

static bool check_kernel(attempt *now, heft_isa isa, const heft_kernel *kernel)
{
    const kernel_target *target = now->test->target;
    if (heft_trial_rejects(&now->alone, kernel, (heft_tuning){0}))
        return false;
    if (target->survey)
        target->survey(kernel, &now->alone.site.call);
    if (target->survey || (target->lacks && target->lacks(kernel, isa)))
        return true;

    heft_tuning tunings[HEFT_MAX_TUNINGS + 1];
    int count = heft_trial_tunings(&now->alone, kernel, tunings);
    int64_t chosen = pick(now->test->random, 0, count - 1);
    if (chosen && heft_trial_rejects(&now->alone, kernel, tunings[chosen]))
        chosen = 0;
    for (int i = 0; i < count; i++) {
        if (is_wanted(now, i, chosen) && !heft_trial_rejects(&now->alone, kernel, tunings[i])) {
            assert_true(kernel->estimate(&now->alone.site) > 0);
            check_tuning(now, isa, kernel, tunings[i]);
        }
    }
    return true;
}

static void check_isa(attempt *now, heft_isa isa)
{
    const heft_kernel *const *kernels = now->test->target->engine->kernels(isa);
    bool accepted = false;
    for (int i = 0; kernels[i]; i++)
        accepted |= check_kernel(now, isa, kernels[i]);
    if (!accepted && !now->test->target->may_refuse)
        fail_msg("no kernel accepts %s of %s at %s", now->test->node->op_type,
                 heft_shape_text(now->inputs[0]).text, heft_isa_name(isa));
}

/* The first arrangement runs the reference, and leaves its outputs in `expected` for the rest. */
static void check_arrangement(attempt *now, heft_array *const *expected)
{
    const heft_node *node = now->test->node;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            arrange_input(now, i);
    now->weights = heft_weights_create();
    assert_non_null(now->weights);
    heft_pin_originals(now->weights);
    heft_originals *originals = heft_weights_originals(now->weights);
    for (int i = 0; i < node->input_count; i++)
        if (may_be_dropped(now, i))
            assert_true(heft_originals_add(originals, heft_bytes_of(now->inputs[i]), false));
    heft_originals_merge(originals);
    heft_error *error = &now->error;
    assert_ok(heft_trial_open(&now->alone, node, now->inputs, (heft_share){1, 0}, error), error);
    assert_ok(heft_trial_open(&now->shared, node, now->inputs, (heft_share){3, 0}, error), error);
    assert_ok(heft_trial_move(&now->alone, now->test->device, NULL), error);
    assert_ok(heft_trial_move(&now->shared, now->test->device, NULL), error);
    now->alone.site.precision = now->shared.site.precision = now->test->precision;
    now->alone.expected = expected;
    for (int isa = 0; isa < HEFT_ISA_COUNT; isa++)
        if (is_tested(now->test->target->engine, (heft_isa)isa))
            check_isa(now, (heft_isa)isa);
}

static void release_attempt(attempt *now)
{
    heft_trial_close(&now->alone);
    heft_trial_close(&now->shared);
    heft_weights_destroy(now->weights);
    for (int i = 0; i < CASE_MAX_INPUTS; i++)
        heft_free(now->blocks[i]);
}

void case_allow_bf16(kernel_case *test)
{
    test->precision = HEFT_PRECISION_BF16;
}

void case_fit_bf16(kernel_case *test)
{
    round_to_bfloats(&test->inputs[0]);
    round_to_bfloats(&test->inputs[1]);
    case_allow_bf16(test);
    test->operands_fit_bf16 = true;
}

void round_to_bfloats(const heft_array *array)
{
    for (int64_t i = 0; i < heft_array_count(array); i++) {
        unsigned bits = heft_minifloat_encode(HEFT_BFLOAT16, heft_get(array, i), false);
        heft_put(array, i, heft_minifloat_decode(HEFT_BFLOAT16, bits));
    }
}

void case_resolve(kernel_case *test)
{
    heft_node *node = test->node;
    for (int i = 0; i < node->input_count; i++) {
        if (test->constant[i])
            heft_value_set_constant(node->graph, node->inputs[i], &test->inputs[i]);
        else if (node->inputs[i])
            heft_graph_add_input(node->graph, node->inputs[i]);
    }
    heft_error error;
    assert_ok(heft_resolve(node->graph, NULL, &error), &error);
    if (node->graph->first != node || node->graph->last != node)
        fail_msg("%s is lowered to other operators", node->op_type);
}

/* Default tunings depend on the device's limits. So that a large GPU's are checked without one, a
 * CPU passes for such a GPU in half of the cases. */
static void vary_device(kernel_case *test)
{
    static heft_device large;
    if (!test->device || !test->device->limits.is_host_processor || pick(test->random, 0, 1))
        return;
    large = *test->device;
    large.limits.is_host_processor = false;
    large.limits.compute_units = 128;
    test->device = &large;
}

static bool is_served(const kernel_case *test)
{
    const heft_kernel *const *kernel = test->target->engine->kernels(heft_isa_best());
    while (*kernel && !heft_kernel_serves(*kernel, test->node))
        kernel++;
    return *kernel != NULL;
}

/* A library takes long to prepare for each new shape, so it meets a sample of others' cases. */
static bool is_passed_over(kernel_case *test)
{
    const kernel_target *target = test->target;
    if (!target->may_refuse)
        return false;
    bool is_library = target->engine->version != NULL;
    return !is_served(test) || (is_library && pick(test->random, 1, LIBRARY_SAMPLE) > 1);
}

static void check_arrangements(kernel_case *test, double tolerance)
{
    attempt first = {.test = test, .how = ALL_PLAIN, .tolerance = tolerance};
    check_arrangement(&first, NULL);
    int least = ALL_PLAIN + 1;
    int most = ARRANGEMENT_COUNT - 1;
    if (is_brief(test))
        least = most = (int)heft_random_between(test->random, least, most);
    for (int how = least; how <= most && !test->target->survey; how++) {
        attempt next = {.test = test, .how = (arrangement)how, .tolerance = tolerance};
        check_arrangement(&next, first.alone.expected);
        release_attempt(&next);
    }
    release_attempt(&first);
}

void check_kernels(kernel_case *test, double tolerance)
{
    /* How much is drawn below depends on the machine, and must not change the next case. */
    uint64_t *callers = test->random;
    uint64_t own = heft_random_bits(callers);
    test->random = &own;

    case_resolve(test);
    vary_device(test);
    if (!is_passed_over(test))
        check_arrangements(test, tolerance);
    heft_arena_release(&test->arena);
    test->random = callers;
}
