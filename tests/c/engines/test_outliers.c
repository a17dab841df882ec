/* Whatever the kernel and its precision, an outlier affects only the outputs that depend on it. */
#include <float.h>
#include <math.h>

#include "engines/simd/engine.h"
#include "graph/build.h"
#include "support/fused_case.h"
#include "tune/trial.h"

static const float outliers[] = {NAN, INFINITY, -INFINITY, -FLT_MAX, 9.97e36F, 1e20F, 1e9F, -9999};

typedef struct precision_case {
    heft_precision precision;
    double tolerance; /* as a share of a typical output */
} precision_case;

static const precision_case precisions[] = {{HEFT_PRECISION_MODEL, 1e-4},
                                            {HEFT_PRECISION_BF16, 5e-2},
                                            {HEFT_PRECISION_INT16, 1e-2},
                                            {HEFT_PRECISION_INT8, 2e-1}};

/* Some elements of input 0 that hold an outlier, and what is expected of the output. */
typedef struct planting {
    kernel_case *test;
    double tolerance;
    float value;
    int64_t first;
    int64_t count;
    heft_array clean;   /* without the outlier */
    heft_array reached; /* NaN where it depends on those elements */
    heft_array planted;
} planting;

static heft_error error;

static void open_trial(heft_trial *trial, kernel_case *test, const heft_array **inputs)
{
    for (int i = 0; i < test->node->input_count; i++)
        inputs[i] = test->node->inputs[i] ? &test->inputs[i] : NULL;
    assert_ok(heft_trial_open(trial, test->node, inputs, (heft_share){2, 0}, &error), &error);
    trial->site.precision = test->precision;
}

static heft_array keep(kernel_case *test, const heft_array *array)
{
    heft_array copy;
    assert_ok(heft_array_clone(array, &test->arena, &copy, &error), &error);
    return copy;
}

static heft_array run_reference(kernel_case *test)
{
    const heft_array *inputs[CASE_MAX_INPUTS];
    heft_trial trial;
    open_trial(&trial, test, inputs);
    assert_ok(heft_trial_expect(&trial), &error);
    heft_array output = keep(test, trial.expected[0]);
    heft_trial_close(&trial);
    return output;
}

static void plant(const planting *self, float value)
{
    for (int64_t i = self->first; i < self->first + self->count; i++)
        heft_put(&self->test->inputs[0], i, value);
}

/* Within its reach, a result must be near the outlier's own size, unless that may overflow. */
static bool is_right(const planting *self, const heft_kernel *kernel, int64_t index, double y)
{
    if (!isnan(heft_get(&self->reached, index)))
        return fabs(y - heft_get(&self->clean, index)) <= self->tolerance;
    double expected = heft_get(&self->planted, index);
    if (isnan(expected))
        return isnan(y);
    if (isinf(self->value))
        return kernel->narrows ? !isfinite(y) : y == expected;
    return fabsf(self->value) > 1e37F || fabs(y - expected) <= self->tolerance * fabsf(self->value);
}

static void check_kernel(const planting *self, heft_trial *trial, const heft_kernel *kernel,
                         heft_weights *weights)
{
    heft_tuning tunings[HEFT_MAX_TUNINGS + 1];
    if (!heft_trial_tunings(trial, kernel, tunings) ||
        heft_trial_rejects(trial, kernel, tunings[0]))
        return;
    assert_ok(heft_trial_start(trial, kernel, tunings[0], weights), &error);
    assert_ok(heft_trial_poison(trial, 0x7b), &error);
    assert_ok(heft_trial_run(trial), &error);
    heft_array y = keep(self->test, heft_trial_output(trial, 0));
    for (int64_t i = 0; i < heft_array_count(&y); i++)
        if (!is_right(self, kernel, i, heft_get(&y, i)))
            fail_msg("%s, with %g in %d from %d: output %d is %g, not %g", kernel->name,
                     self->value, (int)self->count, (int)self->first, (int)i, heft_get(&y, i),
                     heft_get(&self->planted, i));
}

static void check_kernels_in_precision(const planting *self)
{
    const heft_array *inputs[CASE_MAX_INPUTS];
    heft_trial trial;
    heft_weights *weights = heft_weights_create();
    open_trial(&trial, self->test, inputs);
    bool is_narrow = self->test->precision != HEFT_PRECISION_MODEL;
    for (heft_isa isa = 0; isa < HEFT_ISA_COUNT; isa++)
        for (const heft_kernel *const *each = heft_simd_engine.kernels(isa); *each; each++)
            if (has_own_kernels(isa) && (*each)->narrows == is_narrow)
                check_kernel(self, &trial, *each, weights);
    heft_trial_close(&trial);
    heft_weights_destroy(weights);
}

static void check_outliers(kernel_case *test, int64_t first, int64_t count)
{
    heft_array original = keep(test, &test->inputs[0]);
    planting self = {test, .first = first, .count = count, .clean = run_reference(test)};
    plant(&self, NAN);
    self.reached = run_reference(test);
    for (int i = 0; i < HEFT_COUNT(outliers); i++) {
        self.value = outliers[i];
        plant(&self, self.value);
        self.planted = run_reference(test);
        for (int k = 0; k < HEFT_COUNT(precisions); k++) {
            test->precision = precisions[k].precision;
            self.tolerance = precisions[k].tolerance;
            check_kernels_in_precision(&self);
        }
    }
    heft_array_copy(&test->inputs[0], &original);
}

/* Single elements at both ends and at random, and then most of the first plane. */
static void check_case(kernel_case *test, int64_t depth)
{
    const heft_array *x = &test->inputs[0];
    const int64_t count = heft_array_count(x);
    case_scale_weights(test, depth);
    case_resolve(test);
    check_outliers(test, 0, 1);
    check_outliers(test, count - 1, 1);
    const int64_t plane = heft_dims_product(x, x->rank - 2, x->rank);
    for (int i = 0; i < 4; i++)
        check_outliers(test, heft_random_between(test->random, 0, (i % 2 ? plane : count) - 1), 1);
    check_outliers(test, 0, plane * 3 / 4);
    heft_arena_release(&test->arena);
}

static void convolutions(void **state)
{
    (void)state;
    static const struct {
        int64_t images, channels, filters, side, taps, stride, pad;
    } layers[] = {{2, 9, 19, 9, 3, 1, 1}, {1, 16, 8, 12, 3, 1, 0}, {1, 8, 8, 7, 3, 1, 3},
                  {1, 3, 8, 14, 3, 2, 1}, {2, 1, 8, 12, 5, 2, 2},  {2, 12, 10, 6, 1, 1, 0}};
    uint64_t random = 1;
    for (int i = 0; i < HEFT_COUNT(layers); i++) {
        const int64_t channels = layers[i].channels;
        const int64_t taps = layers[i].taps;
        const int64_t pad = layers[i].pad;
        kernel_case test;
        case_start(&test, "heft.Conv", &random);
        case_input(&test, HEFT_FLOAT32,
                   SHAPE(layers[i].images, channels, layers[i].side, layers[i].side + 1));
        case_constant(&test, HEFT_FLOAT32, SHAPE(layers[i].filters, channels, taps, taps));
        case_constant(&test, HEFT_FLOAT32, SHAPE(layers[i].filters));
        heft_set_ints(test.node, "strides", (int64_t[]){layers[i].stride, layers[i].stride}, 2);
        heft_set_ints(test.node, "pads", (int64_t[]){pad, pad, pad, pad}, 4);
        check_case(&test, channels * taps * taps);
    }
}

static void dilated_deep_and_long_convolutions(void **state)
{
    (void)state;
    const heft_window_axis three = centred_axis(7, 3, 1);
    const heft_window_axis dilated = {11, 0, 3, 1, 2, 2, 2};
    const conv_case layers[] = {
        {2, 1, 1, 9, 8, {dilated, dilated}},
        {3, 1, 1, 9, 8, {centred_axis(3, 3, 1), three, three}},
        {1, 2, 1, 9, 19, {centred_axis(40, 3, 1)}},
        {1, 1, 1, 16, 8, {{60, 0, 7, 1, 3, 9, 9}}},
        {2, 1, 1, 8, 8, {centred_axis(30, 11, 1), centred_axis(2, 1, 1)}},
    };
    uint64_t random = 3;
    for (const conv_case *conv = layers; conv < layers + HEFT_COUNT(layers); conv++) {
        kernel_case test;
        case_start(&test, "heft.Conv", &random);
        case_conv(&test, conv, false);
        check_case(&test, 1);
    }
}

static void matrix_products(void **state)
{
    (void)state;
    uint64_t random = 2;
    for (int64_t depth = 21; depth <= 22; depth++) {
        kernel_case test;
        case_start(&test, "heft.MatMul", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(2, 7, depth));
        case_constant(&test, HEFT_FLOAT32, SHAPE(depth, 19));
        check_case(&test, depth);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions),
        cmocka_unit_test(dilated_deep_and_long_convolutions),
        cmocka_unit_test(matrix_products),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
