#include "support/supplies.h"

#include <stdlib.h>
#include <string.h>

#include "support/check.h"
#include "tune/model/tune.h"

static heft_status choose_options(heft_options *options, const char *option, const char *value,
                                  heft_error *error)
{
    HEFT_TRY(heft_options_set(options, "devices", "cpu", error));
    HEFT_TRY(heft_options_set(options, "deny", "dnnl", error)); /* which keeps its own weights */
    if (!option)
        return HEFT_OK;
    HEFT_TRY(heft_options_set(options, "strict", "on", error));
    return heft_options_set(options, option, value, error);
}

heft_status open_source(heft_model_source source, const char *option, const char *value,
                        heft_model **model, heft_error *error)
{
    source.platform = &heft_host_platform;
    source.tune_before_run = heft_tune_before_run;
    heft_options *options;
    HEFT_TRY(heft_options_create(&options, error));
    heft_status status = choose_options(options, option, value, error);
    if (status == HEFT_OK)
        status = heft_model_load(&source, options, model, error);
    heft_options_destroy(options);
    return status;
}

heft_supplied_tensor supplied_pair(const char *name, float pair[2])
{
    return (heft_supplied_tensor){name, heft_array_make(HEFT_FLOAT32, 1, (int64_t[]){2}, pair)};
}

static heft_context *last_context;

void forget_outputs(void)
{
    heft_context_destroy(last_context);
    last_context = NULL;
}

heft_tensor run_for_output(const heft_model *model, const char *output)
{
    heft_error error;
    heft_tensor tensor;
    forget_outputs();
    assert_ok(heft_context_create(model, &last_context, &error), &error);
    assert_ok(heft_context_run(last_context, &error), &error);
    assert_ok(heft_context_output(last_context, output, &tensor, &error), &error);
    return tensor;
}

void assert_weight_is(const heft_model *model, const char *output, float first, float second)
{
    const float *negatives = run_for_output(model, output).data;
    assert_float_equal(-negatives[0], first, 0);
    assert_float_equal(-negatives[1], second, 0);
    forget_outputs();
}

void assert_has_its_external_data(const heft_model *model)
{
    assert_weight_is(model, "from_outer", 3, 4);
    assert_weight_is(model, "from_branch", 7, 8);
    assert_weight_is(model, "from_constant", 9, 10);
    assert_weight_is(model, "from_function", 11, 12);
    assert_weight_is(model, "from_sparse", 0, 13);
    assert_weight_is(model, "from_long", 0, 1);
}

/* The seed changes one element only, so that nothing short of reading all can tell two apart. The
 * thirds keep the weights from fitting a narrower type. */
static float product_weight(int seed, int64_t row, int64_t column)
{
    float usual = (float)((row * 31 + column * 7) % 1001) / 3;
    return row == 1 && column == 333 ? usual + (float)seed : usual;
}

heft_status open_product(int seed, const char *option, const char *value, heft_model **model,
                         heft_error *error)
{
    float *weights = malloc(PRODUCT_BYTES);
    if (!weights)
        return heft_out_of_memory(error);
    for (int i = 0; i < PRODUCT_SIDE * PRODUCT_SIDE; i++)
        weights[i] = product_weight(seed, i / PRODUCT_SIDE, i % PRODUCT_SIDE);
    const int64_t dims[] = {PRODUCT_SIDE, PRODUCT_SIDE};
    const heft_supplied_tensor tensor = {"w", heft_array_make(HEFT_FLOAT32, 2, dims, weights)};
    const heft_model_source source = {SUPPLIES_FOLDER "/product.onnx", .supplies = {&tensor, 1}};
    heft_status status = open_source(source, option, value, model, error);
    explicit_bzero(weights, PRODUCT_BYTES);
    free(weights);
    return status;
}

/* The input's rows are the identity's, so the result's are the weight's. */
static bool gives_the_weights(heft_context *context, float *x, int seed, int64_t rows)
{
    for (int64_t row = 0; row < rows; row++)
        x[row * PRODUCT_SIDE + row] = 1;
    const int64_t shape[] = {rows, PRODUCT_SIDE};
    const heft_tensor input = {x, .type = HEFT_FLOAT32, .rank = 2, .shape = shape};
    heft_tensor output;
    heft_error error;
    if (heft_context_set_input(context, "x", &input, &error) != HEFT_OK ||
        heft_context_run(context, &error) != HEFT_OK ||
        heft_context_output(context, "y", &output, &error) != HEFT_OK)
        return false;
    const float *y = output.data;
    for (int64_t i = 0; i < rows * PRODUCT_SIDE; i++)
        if (y[i] != product_weight(seed, i / PRODUCT_SIDE, i % PRODUCT_SIDE))
            return false;
    return true;
}

bool product_is_right(const heft_model *model, int seed, int64_t rows)
{
    heft_error error;
    heft_context *context;
    if (heft_context_create(model, &context, &error) != HEFT_OK)
        return false;
    float *x = calloc((size_t)rows * PRODUCT_SIDE, sizeof *x);
    bool right = x && gives_the_weights(context, x, seed, rows);
    heft_context_destroy(context);
    free(x);
    return right;
}
