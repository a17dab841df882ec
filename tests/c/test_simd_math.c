/* The accuracy of vec_math.h over the whole range of floats, through the unary kernel. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "engines/simd/engine.h"
#include "ops/resolve.h"
#include "support/kernel_check.h"
#include "tune/trial.h"

enum {
    SAMPLES = 30000
};

typedef struct function {
    const char *name;
    double (*exact)(double x);
    double most_ulps;
    double tail_ulps; /* further ones for each unit of x^2, without fused multiplication */
} function;

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double gelu(double x)
{
    return 0.5 * x * erfc(-x * M_SQRT1_2);
}

static double softplus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

/* A third are any bits at all, a third span the range of exp, and a third lie where curves bend. */
static void fill_arguments(float *x, uint64_t *random)
{
    static const float specials[] = {0,       -0.0F,   INFINITY, -INFINITY, NAN,    1,
                                     FLT_MIN, FLT_MAX, -FLT_MAX, 1e-45F,    88.72F, 88.73F,
                                     -103.9F, -88.37F, -88.38F,  87.4F};
    for (int i = 0; i < SAMPLES; i++) {
        uint32_t bits = (uint32_t)heft_random_bits(random);
        memcpy(&x[i], &bits, sizeof bits);
        if (i % 3)
            x[i] = (float)((2 * heft_random_unit(random) - 1) * (i % 3 == 1 ? 110 : 6));
    }
    memcpy(x, specials, sizeof specials);
}

/* Results near the denormal range count as right if they are that small too. */
static double ulps(float actual, double exact)
{
    if (!isfinite((float)exact))
        return actual == (float)exact || (isnan(actual) && isnan(exact)) ? 0 : INFINITY;
    if (fabs(exact) < 16 * FLT_MIN)
        return fabsf(actual) < 17 * FLT_MIN ? 0 : INFINITY;
    return fabs(actual - exact) / ldexp(FLT_EPSILON, ilogb(exact));
}

static void check_isa(const function *f, heft_trial *trial, heft_isa isa)
{
    const heft_kernel *const *kernel = heft_simd_engine.kernels(isa);
    while (strcmp((*kernel)->name, "unary") != 0)
        kernel++;
    const heft_error *error = trial->site.call.error;
    assert_ok(heft_trial_start(trial, *kernel, (heft_tuning){0}, NULL), error);
    assert_ok(heft_trial_run(trial), error);
    const float *x = trial->given[0]->data;
    const float *y = heft_trial_output(trial, 0)->data;
    for (int i = 0; i < SAMPLES; i++) {
        double allowed = f->most_ulps;
        if (isa == HEFT_ISA_GENERIC && x[i] < 0 && x[i] > -15)
            allowed += f->tail_ulps * x[i] * x[i];
        double distance = ulps(y[i], f->exact(x[i]));
        if (!(distance <= allowed))
            fail_msg("%s(%.9g) at %s is %.9g, which is %g ulps out", f->name, x[i],
                     heft_isa_name(isa), y[i], distance);
    }
}

static void functions_are_within_a_few_ulps(void **state)
{
    (void)state;
    static const function functions[] = {
        {"Exp", exp, 2},         {"Log", log, 2},        {"Tanh", tanh, 2},         {"Erf", erf, 3},
        {"Sigmoid", sigmoid, 3}, {"Gelu", gelu, 8, 0.5}, {"Softplus", softplus, 4},
    };
    uint64_t random = 1;
    for (int i = 0; i < HEFT_COUNT(functions); i++) {
        kernel_case test;
        case_start(&test, functions[i].name, &random);
        const heft_array *x = case_input(&test, HEFT_FLOAT32, SHAPE(SAMPLES));
        fill_arguments(x->data, &random);
        heft_error error;
        heft_trial trial;
        assert_ok(heft_resolve(test.node->graph, NULL, &error), &error);
        assert_ok(heft_trial_open(&trial, test.node, &x, (heft_share){1, 0}, &error), &error);
        for (int isa = 0; isa < HEFT_ISA_COUNT; isa++)
            if (has_own_kernels((heft_isa)isa))
                check_isa(&functions[i], &trial, (heft_isa)isa);
        heft_trial_close(&trial);
        heft_arena_release(&test.arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_within_a_few_ulps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
