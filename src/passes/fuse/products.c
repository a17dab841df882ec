/* Gives a product the nodes that follow it, one at a time, as parts of its epilogue. Its traits say
 * which parts it can have; see ops/linalg/epilogue.h. Where the model rounds to levels on the way,
 * so does the fused node. The product's shape rule notices if a later run would broadcast. */
#include <assert.h>
#include <math.h>

#include "ops/linalg/epilogue.h"
#include "passes/fuse/denormals.h"
#include "passes/quantize/quantized.h"
#include "passes/shapes.h"

/* A product, and a node that it might take on. */
typedef struct match {
    heft_node *product;
    const heft_product_traits *traits;
    heft_node *conversion; /* a Cast or a DequantizeLinear of the product's output, or NULL */
    heft_value *result;    /* the output of that, or else of the product */
    heft_node *reader;
    int input; /* of the reader: the result, or a Reshape of it */
} match;

/* ---- Finding the product ---- */

/* The product that makes the value, if the value has one reader and the product can be fused. */
static heft_node *sole_product(const heft_value *value)
{
    const heft_product_traits *traits = heft_product_traits_of(value->producer);
    return traits && traits->fused && value->uses == 1 ? value->producer : NULL;
}

static bool has(const match *found, heft_epilogue_part part)
{
    return heft_epilogue_value(found->product, part) != NULL;
}

static bool has_room_for(const match *found, heft_epilogue_part part)
{
    return found->traits->inputs[part] && !has(found, part);
}

/* Whether the conversion only undoes the product's rounding to levels, which can then move to the
 * middle of the epilogue. */
static bool undoes_output_levels(const match *found)
{
    heft_levels levels;
    if (!has(found, HEFT_EPILOGUE_OUTPUT_LEVELS) || !heft_dequantizes(found->conversion, &levels) ||
        has(found, HEFT_EPILOGUE_MIDDLE_LEVELS) || has(found, HEFT_EPILOGUE_RESIDUAL))
        return false;
    heft_value *const *own =
        found->product->inputs + found->traits->inputs[HEFT_EPILOGUE_OUTPUT_LEVELS];
    const heft_array *scale = own[0]->constant;
    const heft_array *zero = own[1]->constant;
    return scale && zero &&
           heft_same_levels(levels, (heft_levels){zero->type, (float)heft_get(scale, 0),
                                                  (int32_t)heft_get_int(zero, 0)});
}

/* Fills in what makes `value`. False unless that is a product, with at most a conversion. */
static bool find_product(match *found, heft_value *value)
{
    if (value->type != HEFT_FLOAT32 || value->uses != 1)
        return false;
    heft_node *producer = value->producer;
    bool converts = heft_node_is(producer, "Cast") || heft_is_dequantize(producer);
    found->conversion = converts ? producer : NULL;
    found->product = sole_product(converts ? producer->inputs[0] : value);
    found->traits = heft_product_traits_of(found->product);
    found->result = value;
    return found->product != NULL;
}

/* Whether a residual or an activation may follow all that the product has. */
static bool is_open(const match *found)
{
    return !heft_has_activation(found->product) && !has(found, HEFT_EPILOGUE_GATE) &&
           (!found->conversion || undoes_output_levels(found));
}

/* ---- Changing it ---- */

static void set_part(heft_node *product, const match *found, heft_epilogue_part part,
                     heft_value *value)
{
    assert(found->traits->inputs[part]);
    heft_node_set_input(product, found->traits->inputs[part], value);
}

/* Moves the product to just before the reader, where all that it might take on is ready, as the
 * fused operator. Its output is then the result, with no conversion. */
static heft_node *move_to_reader(const match *found)
{
    heft_node *moved = heft_emit_copy(found->reader, found->product, found->traits->fused);
    if (!moved)
        return NULL;
    heft_take_over(moved, found->product);
    heft_node_absorb(moved, found->reader);
    if (!found->conversion)
        return moved;
    heft_levels levels;
    if (heft_dequantizes(found->conversion, &levels)) {
        const int *inputs = found->traits->inputs;
        heft_set_levels(moved, inputs[HEFT_EPILOGUE_MIDDLE_LEVELS], levels);
        heft_node_set_input(moved, inputs[HEFT_EPILOGUE_OUTPUT_LEVELS], NULL);
        heft_node_set_input(moved, inputs[HEFT_EPILOGUE_OUTPUT_LEVELS] + 1, NULL);
    }
    heft_take_over(moved, found->conversion);
    return moved;
}

/* The value as a list over the product's columns, or NULL. A product of levels has constant
 * weights, and so always as many columns: one number can stand for them all. */
static heft_value *as_column_list(const match *found, heft_value *value)
{
    const heft_product_traits *traits = found->traits;
    const heft_array *y = found->result->shape;
    const bool is_matrix = traits->kind == HEFT_MATRIX_PRODUCT;
    if (is_matrix && traits->operands == HEFT_PRODUCT_OF_REALS &&
        found->product->inputs[1]->shape->rank == 1)
        return NULL;
    const int axis = heft_column_axis(traits, y->rank);
    const int64_t columns = y->dims[axis];
    if (is_matrix && value->shape->rank == 1 && value->shape->dims[0] == columns)
        return value;
    heft_array list;
    if (!heft_list_along(value, y->rank, axis, columns, &list)) {
        if (traits->operands != HEFT_PRODUCT_OF_LEVELS ||
            !heft_list_along(value, y->rank, axis, 1, &list))
            return NULL;
        list.dims[0] = columns;
        list.strides[0] = 0;
    }
    return heft_emit_constant(found->product, &list);
}

/* Whether the node only multiplies its input `index` by a number that `product` can apply instead.
 * If so, gives that node's new alpha. */
static bool scales(const heft_node *node, int index, const heft_node *product, float *alpha)
{
    bool divides = heft_node_is(node, "Div") && index == 0;
    double number;
    if ((!divides && !heft_node_is(node, "Mul")) ||
        !heft_scalar_of(node->inputs[1 - index], &number) ||
        node->inputs[1 - index]->shape->rank > node->inputs[index]->shape->rank)
        return false;
    *alpha = (float)(heft_attr_float(product, "alpha", 1) * (divides ? 1 / number : number));
    return fabsf(*alpha) > 1 / HEFT_EXTREME_FACTOR && fabsf(*alpha) < HEFT_EXTREME_FACTOR;
}

/* What the reader adds to the result, or NULL if it is no addition. */
static heft_value *addend_of(const match *found)
{
    const heft_node *node = found->reader;
    bool adds = heft_node_is(node, "Add") || heft_node_is(node, "Sum");
    return adds && node->input_count == 2 ? node->inputs[1 - found->input] : NULL;
}

static heft_value *residual_of(const match *found)
{
    heft_value *addend = addend_of(found);
    bool fits = addend && has_room_for(found, HEFT_EPILOGUE_RESIDUAL) && is_open(found) &&
                heft_same_shape(found->reader->inputs[found->input]->shape, addend->shape);
    return fits ? addend : NULL;
}

/* ---- The parts. Each returns the product that has taken on the reader's work, or NULL. ---- */

static heft_node *take_alpha(const match *found)
{
    float alpha;
    if (!found->traits->has_alpha || !is_open(found) || has(found, HEFT_EPILOGUE_BIAS) ||
        has(found, HEFT_EPILOGUE_RESIDUAL) ||
        !scales(found->reader, found->input, found->product, &alpha))
        return NULL;
    heft_node *fused = move_to_reader(found);
    heft_set_float(fused, "alpha", alpha);
    return fused;
}

/* Mul(Cast(sums), Mul(the input's scale, the weights')), as in dynamically quantised models. */
static heft_node *take_factors(const match *found)
{
    if (!heft_node_is(found->conversion, "Cast") || !heft_node_is(found->reader, "Mul") ||
        !has_room_for(found, HEFT_EPILOGUE_COLUMN_FACTORS))
        return NULL;
    heft_value *factor = NULL;
    heft_value *list = found->reader->inputs[1 - found->input];
    const heft_node *both = heft_made_by(list, "Mul");
    if (both) {
        int constant = both->inputs[1]->constant != NULL;
        list = both->inputs[constant];
        factor = both->inputs[1 - constant];
    }
    if (!list->constant ||
        (factor && (heft_array_count(factor->shape) != 1 || factor->shape->rank > 1)))
        return NULL;
    list = as_column_list(found, list);
    if (!list)
        return NULL;
    heft_node *fused = move_to_reader(found);
    set_part(fused, found, HEFT_EPILOGUE_FACTOR, factor);
    set_part(fused, found, HEFT_EPILOGUE_COLUMN_FACTORS, list);
    return fused;
}

static heft_node *take_bias(const match *found)
{
    heft_value *addend = addend_of(found);
    if (!addend || !has_room_for(found, HEFT_EPILOGUE_BIAS) || found->conversion ||
        !is_open(found) || has(found, HEFT_EPILOGUE_MIDDLE_LEVELS))
        return NULL;
    heft_value *bias = as_column_list(found, addend);
    if (!bias)
        return NULL;
    heft_node *fused = move_to_reader(found);
    set_part(fused, found, HEFT_EPILOGUE_BIAS, bias);
    return fused;
}

static heft_node *take_residual(const match *found)
{
    heft_value *residual = residual_of(found);
    if (!residual)
        return NULL;
    heft_node *fused = move_to_reader(found);
    const int scale = found->traits->inputs[HEFT_EPILOGUE_RESIDUAL_LEVELS];
    heft_levels levels;
    if (scale && heft_dequantizes(residual->producer, &levels)) {
        heft_set_levels(fused, scale, levels);
        residual = residual->producer->inputs[0];
    }
    set_part(fused, found, HEFT_EPILOGUE_RESIDUAL, residual);
    return fused;
}

/* The shape rule checks only how many elements a reshaped residual has. With all but one axis
 * pinned, on it and on the result, that settles its shape. */
static heft_node *take_reshaped_residual(const match *found)
{
    heft_value *residual = residual_of(found);
    const heft_array *y = found->result->shape;
    if (!residual || y->rank != 2 || heft_array_count(y) == 0)
        return NULL;
    for (int axis = 0; axis < residual->shape->rank; axis++) {
        if (axis != residual->shape->rank - 2) {
            heft_pin_axis(residual, axis);
            heft_pin_axis(found->reader->outputs[0], axis);
        }
    }
    heft_value *rows = heft_emit_reshape(found->reader, residual, 2, (int64_t[]){-1, y->dims[1]});
    heft_node *fused = move_to_reader(found);
    set_part(fused, found, HEFT_EPILOGUE_RESIDUAL, rows);
    return fused;
}

static heft_node *take_activation(const match *found)
{
    heft_activation activation;
    if (found->input != 0 || !found->traits->has_activation || !is_open(found) ||
        !heft_activation_of(found->reader, &activation))
        return NULL;
    heft_node *fused = move_to_reader(found);
    heft_activation_attach(fused, activation);
    return fused;
}

/* As in SwiGLU. Of its two products, the one with no activation takes the other's result. */
static heft_node *take_gate(const match *found)
{
    if (!heft_node_is(found->reader, "Mul") || !has_room_for(found, HEFT_EPILOGUE_GATE) ||
        !is_open(found))
        return NULL;
    heft_value *gate = found->reader->inputs[1 - found->input];
    if (!heft_same_shape(found->result->shape, gate->shape))
        return NULL;
    heft_node *fused = move_to_reader(found);
    set_part(fused, found, HEFT_EPILOGUE_GATE, gate);
    return fused;
}

static heft_node *take_output_levels(const match *found)
{
    heft_levels levels;
    if (found->input != 0 || found->conversion ||
        !has_room_for(found, HEFT_EPILOGUE_OUTPUT_LEVELS) ||
        !heft_quantizes(found->reader, &levels))
        return NULL;
    heft_node *fused = move_to_reader(found);
    heft_set_levels(fused, found->traits->inputs[HEFT_EPILOGUE_OUTPUT_LEVELS], levels);
    return fused;
}

/* ---- The pass ---- */

static bool fuse_directly(const match *found)
{
    static heft_node *(*const takers[])(const match *) = {
        take_alpha,      take_factors, take_bias,          take_residual,
        take_activation, take_gate,    take_output_levels,
    };
    heft_node *fused = NULL;
    for (int i = 0; i < HEFT_COUNT(takers) && !fused && !found->reader->graph->arena->failed; i++)
        fused = takers[i](found);
    heft_take_over(fused, found->reader);
    return fused;
}

/* A linear layer that is exported as Gemm ends with a Reshape, which then moves past the reader. */
static bool fuse_through_reshape(const match *found, heft_node *reshape)
{
    heft_node *reader = found->reader;
    if (!take_activation(found) && !take_reshaped_residual(found))
        return false;
    heft_node *moved = heft_emit_node(reader, "Reshape", 2, reshape->inputs);
    heft_copy_attr(moved, reshape, "allowzero");
    reader->outputs[0]->pinned_axes |= reshape->outputs[0]->pinned_axes;
    heft_take_over(moved, reader);
    if (moved) {
        moved->name = reshape->name;
        moved->fused = reshape->fused;
        heft_node_remove(reshape);
    }
    return true;
}

static bool fuse_reader(heft_node *reader, int input, const heft_denormal_uses *denormals)
{
    heft_value *value = reader->inputs[input];
    heft_node *reshape = value->uses == 1 ? heft_made_by(value, "Reshape") : NULL;
    match found = {.reader = reader, .input = input};
    if (!find_product(&found, reshape ? reshape->inputs[0] : value))
        return false;
    bool flushes_denormals = found.traits->operands != HEFT_PRODUCT_OF_LEVELS;
    if (flushes_denormals && heft_needs_denormals(denormals, reader))
        return false;
    return reshape ? fuse_through_reshape(&found, reshape) : fuse_directly(&found);
}

/* Takes on the nodes before the product that only scale an operand. */
static void take_operand_scales(heft_node *product, const heft_product_traits *traits)
{
    for (int operand = 0; operand < 2; operand++) {
        const heft_value *scaled = product->inputs[operand];
        heft_node *node = scaled->producer;
        int index = heft_node_is(node, "Mul") && node->inputs[0]->constant;
        float alpha;
        if (scaled->type != HEFT_FLOAT32 || scaled->uses != 1 ||
            !scales(node, index, product, &alpha))
            continue;
        heft_node_set_op(product, traits->fused);
        heft_set_float(product, "alpha", alpha);
        heft_node_set_input(product, operand, node->inputs[index]);
        heft_node_absorb(product, node);
        heft_node_remove(node);
    }
}

heft_status heft_fuse_products(heft_graph *graph, heft_error *error)
{
    heft_denormal_uses denormals;
    HEFT_TRY(heft_find_denormal_uses(graph, &denormals, error));
    for (heft_node *node = graph->first; node && !graph->arena->failed; node = node->next) {
        const heft_product_traits *traits = heft_product_traits_of(node);
        if (traits && traits->has_alpha)
            take_operand_scales(node, traits);
        for (int i = 0; i < 2 && heft_node_input(node, i) && !graph->arena->failed; i++)
            if (fuse_reader(node, i, &denormals))
                break;
    }
    heft_free(denormals.by_value);
    return HEFT_OK;
}
