/* Linear models and support vector machines. */
#include <math.h>

#include "engines/cases/cases.h"
#include "graph/build.h"

static const heft_type types[] = {HEFT_FLOAT32, HEFT_FLOAT64, HEFT_FLOAT32, HEFT_INT32, HEFT_INT64};
static const int64_t labels[] = {5, 3, 8, 1, 9, 2, 7, 4, 6, 0, 15, 13, 18, 11, 19, 12, 17, 14, 16};

static void set_reals(kernel_case *test, const char *name, int64_t count, double size)
{
    float *values = heft_arena_alloc(&test->arena, (size_t)count, sizeof *values);
    assert_non_null(values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(size * (double)pick(test->random, -1000, 1000) / 1000);
    heft_set_floats(test->node, name, values, count);
}

static void add_rows(kernel_case *test, heft_type type, int64_t features)
{
    const int64_t rows = pick(test->random, 0, 3) ? pick(test->random, 1, 20) : 301;
    const heft_array *x = case_input(test, type, SHAPE(rows, features));
    for (int64_t i = 0; heft_type_is(type, HEFT_INTEGERS) && i < rows * features; i++)
        heft_put_int(x, i, pick(test->random, -2, 2));
}

static void add_labels(kernel_case *test, int64_t classes)
{
    heft_set_ints(test->node, "classlabels_ints", labels, classes);
    case_add_output(test);
}

static void linear_models(void)
{
    static const char *const transforms[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"};
    uint64_t random = 1;
    for (int i = 0; i < 24; i++) {
        const bool classifies = i % 3 > 0;
        const int64_t features = i == 7 ? 1100 : pick(&random, 1, 90);
        const int64_t count = i % 5 < 2 ? 1 + i % 5 : pick(&random, 3, HEFT_COUNT(labels));
        kernel_case test;
        case_start(&test, classifies ? "ai.onnx.ml.LinearClassifier" : "ai.onnx.ml.LinearRegressor",
                   &random);
        add_rows(&test, types[pick(&random, 0, HEFT_COUNT(types) - 1)], features);
        set_reals(&test, "coefficients", count * features, 1 / sqrt((double)features));
        set_reals(&test, "intercepts", count, 1);
        heft_set_string(test.node, "post_transform", transforms[i % 4]);
        if (classifies)
            add_labels(&test, heft_max(count, 2));
        else
            heft_set_int(test.node, "targets", count);
        check_kernels(&test, 1e-5);
    }
}

static void support_vector_machines(void)
{
    static const char *const kernels[] = {"LINEAR", "POLY", "RBF", "SIGMOID"};
    uint64_t random = 2;
    for (int i = 0; i < 24; i++) {
        const int64_t classes = 1 + i % 3; /* a regressor has one */
        const int64_t features = i == 6 ? 1100 : pick(&random, 1, 40);
        const int64_t sizes[] = {pick(&random, 1, i == 5 ? 600 : 50), pick(&random, 0, 40), 1};
        const float settings[] = {0.5F / (float)features, 0.25F, (float)pick(&random, 0, 5)};
        int64_t count = 0;
        for (int64_t group = 0; group < classes; group++)
            count += sizes[group];

        kernel_case test;
        case_start(&test, classes > 1 ? "ai.onnx.ml.SVMClassifier" : "ai.onnx.ml.SVMRegressor",
                   &random);
        add_rows(&test, types[i % HEFT_COUNT(types)], features);
        heft_set_string(test.node, "kernel_type", kernels[i % 4]);
        heft_set_floats(test.node, "kernel_params", settings, HEFT_COUNT(settings));
        set_reals(&test, "support_vectors", count * features, 1);
        set_reals(&test, "coefficients", count * heft_max(classes - 1, 1), 0.2);
        set_reals(&test, "rho", classes == 3 ? 3 : 1, 1);
        if (classes > 1) {
            heft_set_ints(test.node, "vectors_per_class", sizes, classes);
            add_labels(&test, classes);
        } else {
            heft_set_int(test.node, "n_supports", count);
        }
        check_kernels(&test, 1e-5);
    }
}

const case_generator linear_models_cases[] = {
    {GENERATOR(linear_models), "simd"},
    {GENERATOR(support_vector_machines), "simd"},
    {0},
};
