/* Element-wise operators on floats. Each follows its formula; see ops/elementwise/formula.h. */
#include <assert.h>
#include <math.h>

#include "engines/simd/elementwise/primitives.h"

/* ---- Following a formula ---- */

enum {
    TILE_FLOATS = 256, /* so that every result of a formula stays in the first-level cache */
    MOST_INPUTS = HEFT_WALK_ARRAYS - 1
};

typedef struct tile {
    _Alignas(HEFT_ALIGNMENT) float elements[TILE_FLOATS];
} tile;

static patch_operand in_tile(tile *home, const patch *part)
{
    return (patch_operand){(char *)home->elements, sizeof(float),
                           part->length * (int64_t)sizeof(float)};
}

/* Each instruction is one pass over the patch. The results before the last go in `results`. */
static void run_instructions(const heft_formula *formula, const patch *part, tile *results)
{
    for (int i = 0; i < formula->count; i++) {
        const heft_instruction *instruction = &formula->instructions[i];
        float constants[HEFT_SCALAR_OPERANDS];
        patch pass = {part->lines, part->length};
        pass.operands[0] = i + 1 < formula->count ? in_tile(&results[i], part) : part->operands[0];
        for (int k = 0; k < HEFT_SCALAR_OPERANDS; k++) {
            int value = instruction->operands[k].value;
            constants[k] = (float)instruction->operands[k].number;
            if (value == HEFT_CONSTANT_OPERAND)
                pass.operands[1 + k] = (patch_operand){(char *)&constants[k]};
            else if (value < formula->input_count)
                pass.operands[1 + k] = part->operands[1 + value];
            else
                pass.operands[1 + k] = in_tile(&results[value - formula->input_count], part);
        }
        const map_function *primitive = HEFT_SIMD(primitive)(instruction->op);
        primitive->apply(&pass, primitive);
    }
}

static void follow_formula(const patch *whole, const map_function *self)
{
    const heft_formula *formula = self->formula;
    tile results[HEFT_MAX_EXPRESSION - 1];
    if (formula->count == 1) {
        run_instructions(formula, whole, results);
        return;
    }
    int64_t length = heft_min(whole->length, TILE_FLOATS);
    int64_t lines = TILE_FLOATS / length;
    for (int64_t line = 0; line < whole->lines; line += lines) {
        for (int64_t start = 0; start < whole->length; start += length) {
            patch part = {heft_min(lines, whole->lines - line),
                          heft_min(length, whole->length - start)};
            for (int k = 0; k <= formula->input_count; k++) {
                part.operands[k] = whole->operands[k];
                part.operands[k].data +=
                    line * part.operands[k].stride + start * part.operands[k].step;
            }
            run_instructions(formula, &part, results);
        }
    }
}

static heft_status bind_formula(heft_site *site)
{
    const heft_formula *formula = heft_formula_of(site->call.node);
    assert(formula->input_count <= MOST_INPUTS && formula->count <= HEFT_MAX_EXPRESSION);
    map_function function = {follow_formula, .takes_repeats = true, .formula = formula};
    for (int i = 0; i < formula->count; i++)
        function.cost += HEFT_SIMD(primitive)(formula->instructions[i].op)->cost;
    return HEFT_SIMD(bind_map)(site, function, formula->input_count);
}

/* ---- Operators of one input ---- */

static bool is_unary(const heft_op *op)
{
    return heft_maps_floats(op) && op->inputs.max == 1;
}

const heft_kernel HEFT_SIMD(unary) = {
    MAP_KERNEL,
    .name = "unary",
    .version = 1,
    .works_in_place = true,
    .signatures = HEFT_SIGNATURES({.has_trait = is_unary, .input = HEFT_F32, .others = HEFT_F32}),
    .bind = bind_formula,
    .run = HEFT_SIMD(run_bound_map),
};

/* ---- Operators of several inputs ---- */

/* Clip and Pow have kernels of their own. */
static bool is_binary(const heft_op *op)
{
    heft_scalar_op primitive = heft_op_primitive(op);
    return heft_maps_floats(op) && op->inputs.max > 1 && primitive != HEFT_SCALAR_CLIP &&
           primitive != HEFT_SCALAR_POW;
}

/* Whether the node is one operation on its first two inputs, and then on each of any others. */
static bool folds_inputs(const heft_node *node)
{
    return heft_scalar_arity(heft_node_primitive(node)) == 2;
}

static const char *rejects_binary(const heft_site *site)
{
    const heft_call *call = &site->call;
    if (call->input_count < 2)
        return "there is only one input";
    if (folds_inputs(call->node))
        return NULL;
    if (call->input_count > MOST_INPUTS)
        return "there are too many inputs";
    for (int i = 0; i < call->input_count; i++)
        if (!heft_optional_input(call, i))
            return "an input is absent";
    return NULL;
}

static heft_status bind_binary(heft_site *site)
{
    const heft_node *node = site->call.node;
    if (!folds_inputs(node))
        return bind_formula(site);
    HEFT_TRY(HEFT_SIMD(bind_map)(site, *HEFT_SIMD(primitive)(heft_node_primitive(node)), 2));
    if (site->call.input_count > 2)
        site->scratch_bytes = HEFT_SIMD(map_scratch_bound)(site->share);
    return HEFT_OK;
}

/* Each input that the first pass has not read is folded into the output. */
static heft_status run_binary(const heft_site *site)
{
    const map_plan *first = site->state;
    const heft_array *y = site->call.outputs[0];
    HEFT_TRY(HEFT_SIMD(run_bound_map)(site));
    for (int i = first->patches.planes.array_count - 1; i < site->call.input_count; i++) {
        const heft_array *x = site->call.inputs[i];
        map_plan plan;
        const heft_array *arrays[] = {y, y, x};
        void *data[] = {y->data, y->data, x->data};
        HEFT_SIMD(plan_map)(&plan, first->function, site->share, 3, arrays);
        HEFT_SIMD(run_map)(&plan, site->share, site->scratch, data);
    }
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(binary) = {
    MAP_KERNEL,
    .name = "binary",
    .version = 1,
    .works_in_place = true,
    .signatures = HEFT_SIGNATURES({.has_trait = is_binary, .input = HEFT_F32, .others = HEFT_F32}),
    .rejects = rejects_binary,
    .bind = bind_binary,
    .run = run_binary,
};

/* ---- Clip, whose bounds may be absent ---- */

static heft_status bind_clip(heft_site *site)
{
    const heft_array bound = {.type = HEFT_FLOAT32};
    const heft_array *arrays[] = {site->call.outputs[0], site->call.inputs[0], &bound, &bound};
    map_function function = *HEFT_SIMD(primitive)(HEFT_SCALAR_CLIP);
    site->scratch_bytes = HEFT_SIMD(plan_map)(site->state, function, site->share, 4, arrays);
    return HEFT_OK;
}

static heft_status run_clip(const heft_site *site)
{
    const heft_call *call = &site->call;
    float unbounded[] = {-INFINITY, INFINITY};
    void *data[] = {call->outputs[0]->data, call->inputs[0]->data, &unbounded[0], &unbounded[1]};
    for (int i = 1; i <= 2; i++)
        if (heft_optional_input(call, i))
            data[i + 1] = call->inputs[i]->data;
    HEFT_SIMD(run_map)(site->state, site->share, site->scratch, data);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(clip) = {
    MAP_KERNEL,
    .name = "clip",
    .version = 1,
    .works_in_place = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Clip"), .input = HEFT_F32, .others = HEFT_F32}),
    .bind = bind_clip,
    .run = run_clip,
};
