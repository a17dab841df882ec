/* Einsum becomes views, sums and matrix products, two operands at a time. Only one label on each
 * side of a product is an axis of its matrices. The others broadcast, so nothing is reshaped. */
#include "ops/linalg/einsum.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "graph/build.h"
#include "ops/families.h"

typedef struct subscript_params {
    const char *from;
    const char *to;
} subscript_params;

static heft_status parse_subscript(const heft_node *node, void *memory, heft_error *error)
{
    subscript_params *params = memory;
    params->from = heft_attr_string(node, "from", "");
    params->to = heft_attr_string(node, "to", "");
    for (const char *label = params->to; *label; label++)
        if (strchr(label + 1, *label))
            return heft_fail(error, HEFT_BAD_MODEL, "the output repeats the label '%c'", *label);
    if (strchr(params->from, '.') != strrchr(params->from, '.'))
        return heft_fail(error, HEFT_BAD_MODEL, "an operand has more than one ellipsis");
    return HEFT_OK;
}

/* Gives each axis of `x` its label; all that the ellipsis covers get '.'. */
static heft_status label_axes(const heft_call *call, char *labels)
{
    const char *from = ((const subscript_params *)call->params)->from;
    const heft_array *x = call->inputs[0];
    bool open = strchr(from, '.') != NULL;
    int64_t named = (int64_t)strlen(from) - open;
    if (open ? x->rank < named : x->rank != named)
        return heft_reject(call, "an operand has shape %s; expected rank %" PRId64 "%s for '%s'",
                           heft_shape_text(x).text, named, open ? " or more" : "", from);
    for (; *from; from++)
        for (int64_t i = 0; i < (*from == '.' ? x->rank - named : 1); i++)
            *labels++ = *from;
    return HEFT_OK;
}

static heft_status append_axis(const heft_call *call, heft_array *y, int64_t dim, int64_t stride)
{
    HEFT_TRY(heft_check_rank(call, y->rank + 1));
    y->dims[y->rank] = dim;
    y->strides[y->rank++] = stride;
    return HEFT_OK;
}

static heft_status append_label(const heft_call *call, const char *labels, char label,
                                heft_array *y)
{
    const heft_array *x = call->inputs[0];
    bool seen = false;
    for (int axis = 0; axis < x->rank; axis++) {
        if (labels[axis] != label)
            continue;
        if (!seen || label == '.')
            HEFT_TRY(append_axis(call, y, x->dims[axis], x->strides[axis]));
        else if (y->dims[y->rank - 1] == x->dims[axis])
            y->strides[y->rank - 1] += x->strides[axis];
        else
            return heft_reject(call, "an operand has shape %s; expected one size for '%c'",
                               heft_shape_text(x).text, label);
        seen = true;
    }
    return seen || label == '.' ? HEFT_OK : append_axis(call, y, 1, 0);
}

/* Sets the output's strides too, which mean nothing until the input has its own. */
static heft_status infer_subscript(const heft_call *call)
{
    const char *to = ((const subscript_params *)call->params)->to;
    const heft_array *x = call->inputs[0];
    char labels[HEFT_MAX_RANK] = {0};
    HEFT_TRY(label_axes(call, labels));
    for (int axis = 0; axis < x->rank; axis++)
        if (x->dims[axis] != 1 && !strchr(to, labels[axis]))
            return heft_reject(call, "the output has no place for axis %d of %s", axis,
                               heft_shape_text(x).text);
    call->outputs[0]->rank = 0;
    for (; *to; to++)
        HEFT_TRY(append_label(call, labels, *to, call->outputs[0]));
    return HEFT_OK;
}

static bool view_subscript(const heft_call *call, int output, int64_t *offset)
{
    (void)output;
    *offset = 0;
    return infer_subscript(call) == HEFT_OK;
}

heft_value *heft_emit_subscript(heft_node *node, heft_value *x, const char *from, const char *to)
{
    const char *kept_from = heft_arena_printf(node->graph->arena, "%s", from);
    const char *kept_to = heft_arena_printf(node->graph->arena, "%s", to);
    if (!kept_from || !kept_to)
        return NULL;
    heft_node *view = heft_emit_node(node, "heft.Subscript", 1, &x);
    heft_set_string(view, "from", kept_from);
    heft_set_string(view, "to", kept_to);
    return heft_node_output(view, 0);
}

/* ---- heft.BroadcastAxis ---- */

/* A view of input 0 in which `axis`, counted from the end, is repeated to the length in input 1 if
 * its own is 1. */
static heft_status infer_broadcast_axis(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    heft_array *y = call->outputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(call, *(const int64_t *)call->params, x->rank, &axis));
    HEFT_TRY(heft_expect_count(call, 1, 1));
    heft_set_shape(y, x->rank, x->dims);
    if (x->dims[axis] == 1)
        y->dims[axis] = heft_get_int(call->inputs[1], 0);
    return HEFT_OK;
}

static bool view_broadcast_axis(const heft_call *call, int output, int64_t *offset)
{
    const heft_array *x = call->inputs[0];
    heft_array *y = call->outputs[output];
    for (int axis = 0; axis < x->rank; axis++)
        y->strides[axis] = x->dims[axis] == y->dims[axis] ? x->strides[axis] : 0;
    *offset = 0;
    return true;
}

static heft_status parse_broadcast_axis(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    *(int64_t *)params = heft_attr_int(node, "axis", -1);
    return HEFT_OK;
}

bool heft_is_idle_broadcast(const heft_node *node)
{
    if (!heft_node_is(node, "heft.BroadcastAxis") || !node->inputs[0]->constant)
        return false;
    const heft_array *x = node->inputs[0]->constant;
    int64_t axis = heft_attr_int(node, "axis", -1);
    return axis < 0 && axis >= -x->rank && x->dims[x->rank + axis] != 1;
}

/* Both axes are counted from the end. */
static heft_value *emit_broadcast_axis(heft_node *node, heft_value *x, int axis, heft_value *other,
                                       int other_axis)
{
    heft_value *length = heft_emit2(node, "Gather", heft_emit1(node, "Shape", other),
                                    heft_emit_scalar(node, HEFT_INT64, other_axis));
    heft_node *view = heft_emit_node(node, "heft.BroadcastAxis", 2, (heft_value *[]){x, length});
    heft_set_int(view, "axis", axis);
    return heft_node_output(view, 0);
}

/* ---- Einsum ---- */

/* Room for every letter, the ellipsis, the stand-ins of a product and an output's repeats. */
typedef struct labels {
    char text[80];
} labels;

typedef struct term {
    heft_value *value;
    labels labels;
} term;

static bool has(const labels *set, char label)
{
    return strchr(set->text, label) != NULL;
}

static void add(labels *set, char label)
{
    if (!has(set, label))
        set->text[strlen(set->text)] = label;
}

static void add_all(labels *set, const labels *others)
{
    for (const char *label = others->text; *label; label++)
        add(set, *label);
}

/* Reads one operand's labels, up to a comma, an arrow or the end. */
static heft_status read_labels(const char **cursor, labels *result, heft_error *error)
{
    size_t count = 0;
    for (const char *c = *cursor; *c && *c != ',' && *c != '-'; c = ++*cursor) {
        if (*c == ' ')
            continue;
        if (strncmp(c, "...", 3) == 0)
            *cursor += 2;
        else if (!isascii(*c) || !isalpha(*c))
            return heft_fail(error, HEFT_BAD_MODEL, "the equation has '%s'; expected a letter", c);
        if (count > HEFT_MAX_RANK)
            return heft_fail(error, HEFT_UNSUPPORTED,
                             "an operand's rank is over heft's limit of %d", HEFT_MAX_RANK);
        result->text[count++] = *c;
    }
    return HEFT_OK;
}

static int occurrences(const term *terms, int count, char label)
{
    int found = 0;
    for (int i = 0; i < count; i++)
        for (const char *c = terms[i].labels.text; *c; c++)
            found += *c == label;
    return found;
}

static heft_status read_output(const char *cursor, const term *terms, int count, labels *output,
                               heft_error *error)
{
    if (*cursor == '\0') {
        add(output, '.');
        for (int label = 'A'; label <= 'z'; label++)
            if (occurrences(terms, count, (char)label) == 1)
                add(output, (char)label);
        return HEFT_OK;
    }
    if (strncmp(cursor, "->", 2) != 0)
        return heft_fail(error, HEFT_BAD_MODEL, "the equation has '%s'; expected '->'", cursor);
    cursor += 2;
    HEFT_TRY(read_labels(&cursor, output, error));
    if (*cursor != '\0')
        return heft_fail(error, HEFT_BAD_MODEL, "the equation has '%s' after its output", cursor);
    for (const char *label = output->text; *label; label++)
        if (*label != '.' && occurrences(terms, count, *label) == 0)
            return heft_fail(error, HEFT_BAD_MODEL, "no input has the output's label '%c'", *label);
    return HEFT_OK;
}

static heft_status read_equation(const heft_node *node, term *terms, labels *output,
                                 heft_error *error)
{
    const char *equation = heft_attr_string(node, "equation", "");
    const char *cursor = equation;
    for (int i = 0; i < node->input_count; i++) {
        terms[i].value = node->inputs[i];
        HEFT_TRY(read_labels(&cursor, &terms[i].labels, error));
        if ((*cursor == ',') != (i + 1 < node->input_count))
            return heft_fail(error, HEFT_BAD_MODEL, "the equation is '%s'; expected %d operand%s",
                             equation, node->input_count, node->input_count == 1 ? "" : "s");
        cursor += *cursor == ',';
    }
    return read_output(cursor, terms, node->input_count, output, error);
}

/* Takes diagonals, and sums over the letters that are not needed. Digits label axes of size 1. */
static term emit_sums(heft_node *node, term x, const labels *needed)
{
    labels kept = {{has(&x.labels, '.') ? '.' : '\0'}};
    labels summed = {""};
    for (const char *label = x.labels.text; *label; label++)
        if (isalpha(*label))
            add(has(needed, *label) ? &kept : &summed, *label);
    labels order = kept;
    add_all(&order, &summed);
    heft_value *value = heft_emit_subscript(node, x.value, x.labels.text, order.text);

    int64_t axes[sizeof summed.text];
    int64_t count = (int64_t)strlen(summed.text);
    if (count == 0)
        return (term){value, kept};
    for (int64_t i = 0; i < count; i++)
        axes[i] = i - count;
    heft_node *sum = heft_emit_node(node, "ReduceSum", 2,
                                    (heft_value *[]){value, heft_emit_ints(node, count, axes)});
    heft_set_int(sum, "keepdims", 0);
    return (term){heft_node_output(sum, 0), kept};
}

/* The last letter of `own` that the other operand has or lacks, and that is needed or not. */
static char last_label(const labels *own, const labels *other, bool shared, const labels *needed,
                       char stand_in)
{
    char found = stand_in;
    for (const char *label = own->text; *label; label++)
        if (*label != '.' && has(other, *label) == shared && has(needed, *label) != shared)
            found = *label;
    return found;
}

static labels with_matrix(labels batch, char rows, char columns)
{
    add(&batch, rows);
    add(&batch, columns);
    return batch;
}

/* Each label of the operands is needed, or shared, or both. */
static term emit_product(heft_node *node, term a, term b, const labels *needed)
{
    char rows = last_label(&a.labels, &b.labels, false, needed, '1');
    char columns = last_label(&b.labels, &a.labels, false, needed, '2');
    char depth = last_label(&a.labels, &b.labels, true, needed, '3');
    labels all = {"."};
    add_all(&all, &a.labels);
    add_all(&all, &b.labels);
    if (depth == '3') {
        heft_value *left = heft_emit_subscript(node, a.value, a.labels.text, all.text);
        heft_value *right = heft_emit_subscript(node, b.value, b.labels.text, all.text);
        return (term){heft_emit2(node, "Mul", left, right), all};
    }

    labels batch = {""};
    for (const char *label = all.text; *label; label++)
        if (*label != rows && *label != columns && *label != depth)
            add(&batch, *label);

    /* A right operand that is one matrix stays one, so that it can be packed if it is constant. */
    labels right_batch = strpbrk(b.labels.text, batch.text) ? batch : (labels){""};
    heft_value *left =
        heft_emit_subscript(node, a.value, a.labels.text, with_matrix(batch, rows, depth).text);
    heft_value *right = heft_emit_subscript(node, b.value, b.labels.text,
                                            with_matrix(right_batch, depth, columns).text);

    /* MatMul broadcasts every axis but the one that it sums over. */
    heft_value *deep_left = emit_broadcast_axis(node, left, -1, right, -2);
    heft_value *deep_right = emit_broadcast_axis(node, right, -2, left, -1);
    return (term){heft_emit2(node, "MatMul", deep_left, deep_right),
                  with_matrix(batch, rows, columns)};
}

static heft_status lower(heft_node *node, heft_error *error)
{
    const int most_operands = 256; /* each is compared with all that follow */
    int count = node->input_count;
    if (count > most_operands)
        return heft_fail(error, HEFT_UNSUPPORTED, "%d operands are over heft's limit of %d", count,
                         most_operands);
    term *terms = heft_arena_alloc(node->graph->arena, (size_t)count, sizeof *terms);
    labels output = {""};
    if (!terms)
        return heft_out_of_memory(error);
    HEFT_TRY(read_equation(node, terms, &output, error));

    term result = terms[0];
    for (int i = 1; i < count; i++) {
        labels needed = output;
        for (int later = i + 1; later < count; later++)
            add_all(&needed, &terms[later].labels);
        labels for_left = needed;
        labels for_right = needed;
        add_all(&for_left, &terms[i].labels);
        add_all(&for_right, &result.labels);
        term left = emit_sums(node, result, &for_left);
        result = emit_product(node, left, emit_sums(node, terms[i], &for_right), &needed);
    }
    result = emit_sums(node, result, &output);
    heft_emit_result(node, 0,
                     heft_emit_subscript(node, result.value, result.labels.text, output.text));
    return HEFT_OK;
}

const heft_op heft_einsum_ops[] = {
    {"Einsum",
     {1, HEFT_VARIADIC},
     {1, 1},
     .accepts = HEFT_FLOATS | HEFT_INTEGERS,
     .same_type = HEFT_ALL_BITS,
     .lower = lower,
     .attributes = {.string = "equation"}},
    {"heft.Subscript",
     {1, 1},
     {1, 1},
     .params_size = sizeof(subscript_params),
     .parse = parse_subscript,
     .infer = infer_subscript,
     .view = view_subscript},
    {"heft.BroadcastAxis",
     {2, 2},
     {1, 1},
     .shape_inputs = HEFT_BIT(1),
     .params_size = sizeof(int64_t),
     .parse = parse_broadcast_axis,
     .infer = infer_broadcast_axis,
     .view = view_broadcast_axis},
    {NULL},
};
