/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. */
#include "ops/quantized/quantize.h"

#include <inttypes.h>
#include <math.h>

#include "base/numbers/minifloat.h"
#include "ops/families.h"
#include "ops/quantized/levels.h"

enum {
    SCALE = HEFT_LINEAR_SCALE,
    ZERO_POINT = HEFT_LINEAR_ZERO_POINT
};

static heft_status parse_granularity(const heft_node *node, heft_linear_params *params,
                                     heft_error *error)
{
    params->axis = heft_attr_int(node, "axis", 1);
    params->block_size = heft_attr_int(node, "block_size", 0);
    if (params->block_size < 0)
        return heft_fail(error, HEFT_BAD_MODEL, "block_size is %" PRId64 "; expected 0 or more",
                         params->block_size);
    return HEFT_OK;
}

/* The scale's type, unless that is one in which nothing can be computed. */
static heft_type working_type(const heft_node *node)
{
    heft_type type = node->inputs[SCALE]->type;
    return heft_type_is(type, HEFT_FLOATS) && heft_type_bits(type) >= 16 ? type : HEFT_FLOAT32;
}

static heft_status parse_quantize(const heft_node *node, void *memory, heft_error *error)
{
    heft_linear_params *params = memory;
    const heft_value *zero_point = heft_node_input(node, ZERO_POINT);
    heft_type usual = zero_point ? zero_point->type : HEFT_UINT8;
    HEFT_TRY(heft_attr_real_type(node, "output_dtype", usual, &params->result, error));
    HEFT_TRY(heft_attr_real_type(node, "precision", working_type(node), &params->precision, error));
    if (zero_point && params->result != usual)
        return heft_fail(error, HEFT_BAD_MODEL, "output_dtype is %s but the zero point is %s",
                         heft_type_name(params->result), heft_type_name(usual));

    params->saturate = heft_attr_int(node, "saturate", 1) != 0;
    params->integer = heft_type_is(params->result, HEFT_INTEGERS);
    if (heft_type_bits(params->result) > (params->integer ? 32 : 8) || params->result == HEFT_BOOL)
        return heft_fail(error, HEFT_BAD_MODEL, "%s is not a quantised type",
                         heft_type_name(params->result));
    params->lowest = (double)heft_integer_lowest(params->result);
    params->highest = (double)heft_integer_highest(params->result);
    return parse_granularity(node, params, error);
}

static heft_status parse_dequantize(const heft_node *node, void *memory, heft_error *error)
{
    heft_linear_params *params = memory;
    HEFT_TRY(heft_attr_real_type(node, "output_dtype", working_type(node), &params->result, error));
    return parse_granularity(node, params, error);
}

static heft_status types(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_output_type(node, 0, ((const heft_linear_params *)node->params)->result);
    return HEFT_OK;
}

static bool is_per_tensor(const heft_call *call)
{
    return heft_array_count(call->inputs[SCALE]) == 1;
}

static heft_status infer(const heft_call *call)
{
    const heft_linear_params *params = call->params;
    const heft_array *x = call->inputs[0];
    if (heft_optional_input(call, ZERO_POINT))
        HEFT_TRY(heft_expect_count(call, ZERO_POINT, heft_array_count(call->inputs[SCALE])));
    HEFT_TRY(heft_infer_same_shape(call));
    if (is_per_tensor(call))
        return HEFT_OK;

    int axis;
    HEFT_TRY(heft_check_axis(call, params->axis, x->rank, &axis));
    if (params->block_size == 0)
        return heft_expect_shape(call, SCALE, 1, &x->dims[axis]);
    heft_array blocks = *x;
    blocks.dims[axis] = heft_ceil_div(x->dims[axis], params->block_size);
    return heft_expect_shape(call, SCALE, blocks.rank, blocks.dims);
}

/* Converts the elements from `first` up to but not including `end`, which share a scale. */
typedef void (*converter)(const heft_call *call, int64_t first, int64_t end, double scale,
                          double zero_point);

static inline void convert_run(const heft_call *call, converter convert, int64_t first,
                               int64_t count, int64_t entry)
{
    const heft_array *zero_point = heft_optional_input(call, ZERO_POINT);
    convert(call, first, first + count, heft_get(call->inputs[SCALE], entry),
            zero_point ? heft_get(zero_point, entry) : 0);
}

static inline void convert_all(const heft_call *call, converter convert)
{
    const heft_linear_params *params = call->params;
    const heft_array *x = call->inputs[0];
    if (is_per_tensor(call)) {
        convert_run(call, convert, 0, heft_array_count(x), 0);
        return;
    }
    int axis = (int)(params->axis < 0 ? params->axis + x->rank : params->axis);
    int64_t length = x->dims[axis];
    int64_t inner = heft_dims_product(x, axis + 1, x->rank);
    int64_t rows = heft_dims_product(x, 0, axis + 1);
    for (int64_t row = 0; row < rows; row++) {
        if (params->block_size == 0) {
            convert_run(call, convert, row * inner, inner, row % length);
            continue;
        }
        int64_t blocks = call->inputs[SCALE]->dims[axis];
        int64_t block = row / length * blocks + row % length / params->block_size;
        for (int64_t i = 0; i < inner; i++)
            convert_run(call, convert, row * inner + i, 1, block * inner + i);
    }
}

static double round_to(heft_type type, double value)
{
    if (type == HEFT_FLOAT32)
        return (float)value;
    if (type == HEFT_FLOAT16 || type == HEFT_BFLOAT16)
        return heft_minifloat_decode(type, heft_minifloat_encode(type, value, false));
    return value;
}

/* NaN gives `lowest`. */
static double nearest_level(double quotient, double zero_point, double lowest, double highest)
{
    double level = rint(quotient) + zero_point;
    if (level > highest)
        return highest;
    return level > lowest ? level : lowest;
}

static void quantize_run(const heft_call *call, int64_t first, int64_t end, double scale,
                         double zero_point)
{
    const heft_linear_params *params = call->params;
    const heft_array *y = call->outputs[0];
    double divisor = round_to(params->precision, scale);
    for (int64_t i = first; i < end; i++) {
        double value = round_to(params->precision, heft_get(call->inputs[0], i));
        double quotient = round_to(params->precision, value / divisor);
        if (params->integer)
            heft_put(y, i, nearest_level(quotient, zero_point, params->lowest, params->highest));
        else
            ((uint8_t *)y->data)[i] =
                (uint8_t)heft_minifloat_encode(y->type, quotient + zero_point, params->saturate);
    }
}

static void dequantize_run(const heft_call *call, int64_t first, int64_t end, double scale,
                           double zero_point)
{
    for (int64_t i = first; i < end; i++)
        heft_put(call->outputs[0], i, (heft_get(call->inputs[0], i) - zero_point) * scale);
}

static heft_status quantize(const heft_call *call)
{
    convert_all(call, quantize_run);
    return HEFT_OK;
}

static heft_status dequantize(const heft_call *call)
{
    convert_all(call, dequantize_run);
    return HEFT_OK;
}

bool heft_op_quantizes(const heft_op *op)
{
    return op->reference == quantize;
}

bool heft_op_dequantizes(const heft_op *op)
{
    return op->reference == dequantize;
}

static bool is_wide_float(heft_type type)
{
    return heft_type_is(type, HEFT_FLOATS) && heft_type_bits(type) >= 16;
}

static bool has_usual_levels(heft_type type, int most_bits)
{
    return heft_type_is(type, HEFT_INTEGERS) && heft_type_bits(type) >= 4 &&
           heft_type_bits(type) <= most_bits;
}

bool heft_is_usual_quantization(const heft_node *node)
{
    const heft_linear_params *params = node->params;
    heft_type input = node->inputs[0]->type;
    if (!is_wide_float(node->inputs[SCALE]->type))
        return false;
    if (heft_op_dequantizes(node->op))
        return has_usual_levels(input, 32) && is_wide_float(params->result);
    return has_usual_levels(params->result, 16) && params->precision == HEFT_FLOAT32 &&
           (is_wide_float(input) || input == HEFT_INT32);
}

/* ---- DynamicQuantizeLinear ---- */

static heft_status dynamic_types(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_output_type(node, 0, HEFT_UINT8);
    heft_set_output_type(node, SCALE, HEFT_FLOAT32);
    heft_set_output_type(node, ZERO_POINT, HEFT_UINT8);
    return HEFT_OK;
}

static heft_status infer_dynamic(const heft_call *call)
{
    heft_set_shape(call->outputs[0], call->inputs[0]->rank, call->inputs[0]->dims);
    call->outputs[SCALE]->rank = 0;
    call->outputs[ZERO_POINT]->rank = 0;
    return HEFT_OK;
}

/* In float throughout, since the rounding decides which level a value gets. */
static heft_status quantize_dynamically(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    int64_t count = heft_array_count(x);
    float low = 0;
    float high = 0;
    for (int64_t i = 0; i < count; i++) {
        float value = (float)heft_get(x, i);
        low = value < low ? value : low;
        high = value > high || isnan(value) ? value : high;
    }
    heft_levels levels = heft_levels_for_range(low, high);
    for (int64_t i = 0; i < count; i++) {
        float step = heft_nearest_step(levels, (float)heft_get(x, i) / levels.scale);
        heft_put_int(call->outputs[0], i, (int32_t)step + levels.zero);
    }
    heft_put(call->outputs[SCALE], 0, levels.scale);
    heft_put_int(call->outputs[ZERO_POINT], 0, levels.zero);
    return HEFT_OK;
}

/* clang-format off */
#define LINEAR {2, 3}, {1, 1}, .params_size = sizeof(heft_linear_params), .types = types, .infer = infer
#define QUANTIZE LINEAR, .parse = parse_quantize, .reference = quantize
#define DEQUANTIZE                                                                                 \
    LINEAR, .same_type = HEFT_BIT(0) | HEFT_BIT(ZERO_POINT), .parse = parse_dequantize,            \
    .reference = dequantize

const heft_op heft_quantize_ops[] = {
    {"QuantizeLinear", QUANTIZE,
     .attributes = {.integer = "axis block_size output_dtype precision saturate"}},
    {"DequantizeLinear", DEQUANTIZE, .attributes = {.integer = "axis block_size output_dtype"}},
    {"com.microsoft.QuantizeLinear", QUANTIZE, .attributes = {.integer = "axis"}},
    {"com.microsoft.DequantizeLinear", DEQUANTIZE, .attributes = {.integer = "axis"}},
    {"DynamicQuantizeLinear", {1, 1}, {3, 3}, .accepts = HEFT_FLOATS, .types = dynamic_types,
     .infer = infer_dynamic, .reference = quantize_dynamically},
    {NULL},
};
/* clang-format on */
