/* The accuracy of the vector functions over the whole range of floats and doubles. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "engines/simd/engine.h"
#include "ops/elementwise/activation.h"
#include "support/kernel_check.h"
#include "tune/trial.h"

enum {
    SAMPLES = 30000
};

typedef struct function {
    const char *name;
    long double (*exact)(long double x);
    double most_ulps;
    double tail_ulps; /* further ones for each unit of x^2, without fused multiplication */
} function;

static long double sigmoid(long double x)
{
    return 1 / (1 + expl(-x));
}

static long double gelu(long double x)
{
    return 0.5 * x * erfcl(-x * sqrtl(0.5L));
}

static long double silu(long double x)
{
    return x * sigmoid(x);
}

static long double gelu_tanh(long double x)
{
    return x * sigmoid(2 * sqrtl(2 / M_PI) * (x + 0.044715 * x * x * x));
}

static long double softplus(long double x)
{
    return fmaxl(x, 0) + log1pl(expl(-fabsl(x)));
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

/* As above, with all of a double's digits, and up to where its exp overflows. */
static void fill_double_arguments(double *x, uint64_t *random)
{
    static const double specials[] = {0,       -0.0,     INFINITY, -INFINITY, NAN,    1,     -1,
                                      DBL_MIN, -DBL_MAX, DBL_MAX,  5e-324,    709.78, 709.79};
    static const double ranges[] = {0, 760, 6, 1};
    for (int i = 0; i < SAMPLES; i++) {
        uint64_t bits = heft_random_bits(random);
        memcpy(&x[i], &bits, sizeof bits);
        if (i % 4)
            x[i] = (2 * heft_random_unit(random) - 1) * ranges[i % 4];
    }
    memcpy(x, specials, sizeof specials);
}

static double ulps(heft_type type, double actual, long double exact)
{
    bool is_float = type == HEFT_FLOAT32;
    double rounded = is_float ? (float)exact : (double)exact;
    if (!isfinite(rounded))
        return actual == rounded || (isnan(actual) && isnan(rounded)) ? 0 : INFINITY;
    int exponent = ilogb(fmax(fabs(rounded), is_float ? FLT_MIN : DBL_MIN));
    return (double)(fabsl(actual - exact) / ldexpl(is_float ? FLT_EPSILON : DBL_EPSILON, exponent));
}

static const void *run_kernel(heft_trial *trial, heft_isa isa, const char *name,
                              heft_weights *weights)
{
    const heft_kernel *const *kernel = heft_simd_engine.kernels(isa);
    while (strcmp((*kernel)->name, name) != 0)
        kernel++;
    const heft_error *error = trial->site.call.error;
    assert_ok(heft_trial_start(trial, *kernel, (heft_tuning){0}, weights), error);
    assert_ok(heft_trial_run(trial), error);
    return heft_trial_output(trial, 0)->data;
}

static void check_isa(const function *f, heft_trial *trial, heft_isa isa)
{
    const heft_array *arguments = trial->given[0];
    const void *results = run_kernel(trial, isa, "elementwise", NULL);
    const double tail = arguments->type == HEFT_FLOAT32 ? -15 : -39;
    for (int i = 0; i < SAMPLES; i++) {
        double x = heft_get(arguments, i);
        double y = heft_load_real(arguments->type, results, i);
        double allowed = f->most_ulps;
        if (isa == HEFT_ISA_GENERIC && x < 0 && x > tail)
            allowed += f->tail_ulps * x * x;
        double distance = ulps(arguments->type, y, f->exact(x));
        if (!(distance <= allowed))
            fail_msg("%s(%.17g) of %s at %s is %.17g, which is %g ulps out", f->name, x,
                     heft_type_name(arguments->type), heft_isa_name(isa), y, distance);
    }
}

static void check_function(const function *f, heft_type type, uint64_t *random)
{
    kernel_case test;
    case_start(&test, f->name, random);
    const heft_array *x = case_input(&test, type, SHAPE(SAMPLES));
    if (type == HEFT_FLOAT32)
        fill_arguments(x->data, random);
    else
        fill_double_arguments(x->data, random);
    heft_error error;
    heft_trial trial;
    case_resolve(&test);
    assert_ok(heft_trial_open(&trial, test.node, &x, (heft_share){1, 0}, &error), &error);
    for (int isa = 0; isa < HEFT_ISA_COUNT; isa++)
        if (has_own_kernels((heft_isa)isa))
            check_isa(f, &trial, (heft_isa)isa);
    heft_trial_close(&trial);
    heft_arena_release(&test.arena);
}

/* docs/engines.md states these bounds. */
static void functions_are_within_a_few_ulps(void **state)
{
    (void)state;
    static const function functions[] = {
        {"Exp", expl, 2},          {"Log", logl, 2},        {"Tanh", tanhl, 2},
        {"Erf", erfl, 3},          {"Sigmoid", sigmoid, 3}, {"Gelu", gelu, 8, 0.5},
        {"Softplus", softplus, 4}, {"Expm1", expm1l, 4},    {"Log1p", log1pl, 4},
        {"Sin", sinl, 3},          {"Cos", cosl, 3},        {"Tan", tanl, 4},
        {"Asin", asinl, 4},        {"Acos", acosl, 4},      {"Atan", atanl, 3},
        {"Sinh", sinhl, 4},        {"Cosh", coshl, 3},      {"Asinh", asinhl, 4},
        {"Acosh", acoshl, 4},      {"Atanh", atanhl, 4},
    };
    uint64_t random = 1;
    for (int i = 0; i < HEFT_COUNT(functions); i++) {
        check_function(&functions[i], HEFT_FLOAT32, &random);
        check_function(&functions[i], HEFT_FLOAT64, &random);
    }
}

typedef struct rough_function {
    heft_activation_kind kind;
    long double (*exact)(long double x);
    double outright; /* error, beside the relative one */
} rough_function;

static void check_rough(const rough_function *f, const float *x, const float *y)
{
    for (int i = 0; i < SAMPLES; i++) {
        if (x[i] == -INFINITY) /* where these may give 0 or NaN */
            continue;
        double exact = (double)f->exact(x[i]);
        bool is_same = y[i] == exact || (isnan(y[i]) && isnan(exact));
        if (!is_same && !(fabs(y[i] - exact) <= 1.5e-4 * fabs(exact) + f->outright))
            fail_msg("activation %d of %.9g is %.9g, not %.9g", f->kind, x[i], y[i], exact);
    }
}

/* A product of zeros leaves its residual as the argument. */
static void narrow_steps_activate_within_their_own_error(void **state)
{
    (void)state;
    static const rough_function functions[] = {
        {HEFT_ACT_SIGMOID, sigmoid, 1e-30},
        {HEFT_ACT_SILU, silu, 1e-30},
        {HEFT_ACT_GELU, gelu, 3e-6},
        {HEFT_ACT_GELU_TANH, gelu_tanh, 1e-30},
    };
    uint64_t random = 2;
    for (int i = 0; i < HEFT_COUNT(functions); i++) {
        kernel_case test;
        case_start(&test, "heft.MatMul", &random);
        const heft_array *inputs[4] = {case_input(&test, HEFT_FLOAT32, SHAPE(SAMPLES / 60, 2))};
        inputs[1] = case_constant(&test, HEFT_FLOAT32, SHAPE(2, 60));
        case_absent(&test);
        inputs[3] = case_input(&test, HEFT_FLOAT32, SHAPE(SAMPLES / 60, 60));
        memset(inputs[0]->data, 0, heft_array_bytes(inputs[0]));
        fill_arguments(inputs[3]->data, &random);
        heft_activation_attach(test.node, (heft_activation){functions[i].kind});
        test.precision = HEFT_PRECISION_INT16;
        case_resolve(&test);

        heft_error error;
        heft_trial trial;
        heft_weights *weights = heft_weights_create();
        assert_ok(heft_trial_open(&trial, test.node, inputs, (heft_share){1, 0}, &error), &error);
        trial.site.precision = test.precision;
        for (heft_isa isa = 0; isa < HEFT_ISA_COUNT; isa++)
            if (has_own_kernels(isa))
                check_rough(&functions[i], inputs[3]->data,
                            run_kernel(&trial, isa, "matmul_narrow", weights));
        heft_trial_close(&trial);
        heft_weights_destroy(weights);
        heft_arena_release(&test.arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_within_a_few_ulps),
        cmocka_unit_test(narrow_steps_activate_within_their_own_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
