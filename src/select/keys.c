#include "select/keys.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers/text.h"
#include "base/phrase.h"
#include "graph/signature.h"

/* Longer attributes are written as a digest. */
enum {
    LONGEST_LIST = 16
};

static bool is_a_word(const char *text)
{
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && *text != '_')
            return false;
    return true;
}

static bool is_legible(const heft_array *array)
{
    if (heft_array_count(array) > LONGEST_LIST || !heft_is_aligned(array))
        return false;
    if (array->type == HEFT_STRING)
        return array->rank == 0 && is_a_word(*(const char *const *)array->data);
    return array->type == HEFT_INT64 || array->type == HEFT_FLOAT32;
}

static void add_float(heft_phrase *key, const char *before, double value)
{
    heft_phrase_add(key, "%s%s", before, heft_format_real(value, 3).text);
}

static void add_attr(heft_phrase *key, const heft_attr *attr)
{
    const heft_array *array = &attr->array;
    heft_phrase_add(key, " %s=", attr->name);
    if (!is_legible(array)) {
        heft_digest digest = {0};
        heft_digest_array(&digest, array);
        heft_phrase_add(key, "#%016" PRIx64, digest.low);
        return;
    }
    for (int64_t i = 0; i < heft_array_count(array); i++) {
        const char *comma = i ? "," : "";
        if (array->type == HEFT_STRING)
            heft_phrase_add(key, "%s", *(const char *const *)array->data);
        else if (array->type == HEFT_INT64)
            heft_phrase_add(key, "%s%" PRId64, comma, heft_get_int(array, i));
        else
            add_float(key, comma, heft_get(array, i));
    }
}

/* The attribute whose name comes next after `name`. */
static const heft_attr *attr_after(const heft_node *node, const char *name)
{
    const heft_attr *next = NULL;
    for (int i = 0; i < node->attr_count; i++) {
        const heft_attr *attr = &node->attrs[i];
        if (attr->kind == HEFT_ATTR_ARRAY && is_a_word(attr->name) &&
            strcmp(attr->name, name) > 0 && (!next || strcmp(attr->name, next->name) < 0))
            next = attr;
    }
    return next;
}

const char *heft_operator_key(const heft_node *node, heft_precision precision, heft_arena *arena)
{
    heft_phrase key = {arena};
    heft_phrase_append(&key, node->op_type);
    heft_phrase_append(&key, "(");
    for (int i = 0; i < node->input_count; i++) {
        const heft_value *input = node->inputs[i];
        heft_phrase_append(&key, i ? "," : "");
        heft_phrase_append(&key, input && input->constant ? "const " : "");
        heft_phrase_append(&key, input ? heft_type_name(input->type) : "");
    }
    heft_phrase_append(&key, ")");
    for (const heft_attr *attr = attr_after(node, ""); attr; attr = attr_after(node, attr->name))
        add_attr(&key, attr);
    if (precision != HEFT_PRECISION_MODEL)
        heft_phrase_add(&key, " in %s", heft_precision_names[precision]);
    return heft_phrase_text(&key);
}

const char *heft_precision_key(const heft_settings *settings, heft_arena *arena)
{
    if (settings->tolerance == 0)
        return heft_precision_names[settings->precision];
    heft_phrase key = {arena};
    add_float(&key, "within ", settings->tolerance);
    return heft_phrase_text(&key);
}

static void add_shapes(heft_phrase *key, const heft_array *const *arrays, int count)
{
    for (int i = 0; i < count; i++) {
        if (i > 0)
            heft_phrase_append(key, ",");
        for (int axis = 0; arrays[i] && axis < arrays[i]->rank; axis++) {
            heft_phrase_append(key, axis ? "x" : "");
            heft_phrase_append_count(key, (uint64_t)arrays[i]->dims[axis]);
        }
    }
}

const char *heft_shapes_key(const heft_call *call, heft_arena *arena)
{
    heft_phrase key = {arena};
    add_shapes(&key, call->inputs, call->input_count);
    if (call->output_count > 0)
        heft_phrase_append(&key, ">");
    add_shapes(&key, (const heft_array *const *)call->outputs, call->output_count);
    return heft_phrase_text(&key);
}

typedef struct order_text {
    char text[HEFT_MAX_RANK + 1];
} order_text;

/* The axes longer than 1, outermost first; nothing for a plain array. */
static order_text memory_order(const heft_array *array)
{
    order_text result = {""};
    if (heft_is_dense(array))
        return result;
    int order[HEFT_MAX_RANK];
    heft_axis_order(array, order);
    char *digit = result.text;
    for (int i = 0; i < array->rank; i++)
        if (array->dims[order[i]] > 1)
            *digit++ = (char)('0' + order[i]);
    return result;
}

const char *heft_layouts_key(const heft_kernel *kernel, const heft_site *site, heft_arena *arena)
{
    heft_phrase key = {arena};
    for (int i = 0; i < site->call.input_count; i++) {
        const heft_array *input = site->call.inputs[i];
        if (i > 0)
            heft_phrase_append(&key, ",");
        if (!input)
            continue;
        heft_layout layout = heft_kernel_input_layout(kernel, site, i);
        bool as_given = (layout == HEFT_ROWS || layout == HEFT_STRIDED) &&
                        heft_has_layout(input, layout) && !heft_constant_input(site, i);
        heft_phrase_append(&key, heft_layout_name(layout));
        heft_phrase_append(&key, as_given ? memory_order(input).text : "");
    }
    heft_phrase_append(&key, ">");
    heft_phrase_append(&key, heft_layout_name(heft_kernel_output_layout(kernel, site)));
    return heft_phrase_text(&key);
}

const char *heft_tuning_key(const heft_kernel *kernel, heft_tuning tuning, heft_arena *arena)
{
    heft_phrase key = {arena};
    for (int i = 0; i < HEFT_MAX_KNOBS; i++)
        if (tuning.knobs[i] != 0)
            heft_phrase_add(&key, "%s%s=%d", key.length ? "," : "", kernel->knobs[i],
                            tuning.knobs[i]);
    return heft_phrase_text(&key);
}

const char *heft_site_key(const char *operator_key, const char *shapes_key, const heft_call *call,
                          heft_arena *arena)
{
    if (!operator_key || !shapes_key)
        return NULL;
    heft_digest digest = {0};
    heft_digest_string(&digest, operator_key);
    heft_digest_string(&digest, shapes_key);
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i] && !call->node->inputs[i]->constant)
            heft_digest_string(&digest, memory_order(call->inputs[i]).text);
    return heft_arena_printf(arena, "%016" PRIx64, digest.low);
}

static void digest_values(heft_digest *digest, heft_value *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        heft_digest_number(digest, values[i] ? values[i]->id : -1);
        if (values[i] && values[i]->constant)
            heft_digest_shape(digest, values[i]->constant);
    }
}

const char *heft_graph_key(const heft_graph *graph, heft_arena *arena)
{
    heft_digest digest = {0};
    for (int i = 0; i < graph->input_count; i++)
        heft_digest_number(&digest, graph->inputs[i]->type);
    HEFT_FOR_EACH_NODE (node, graph) {
        heft_digest_operator(&digest, node);
        digest_values(&digest, node->inputs, node->input_count);
        digest_values(&digest, node->outputs, node->output_count);
    }
    digest_values(&digest, graph->outputs, graph->output_count);
    return heft_arena_printf(arena, "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
}

/* 0 counts as a half, so that every ratio is finite. */
static double scan_dim(const char **text)
{
    int64_t dim;
    heft_scan_digits(text, &dim);
    return fmax((double)dim, 0.5);
}

double heft_shapes_distance(const char *a, const char *b)
{
    double distance = 0;
    while (*a && *b) {
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            double dim_a = scan_dim(&a);
            double dim_b = scan_dim(&b);
            distance += dim_a == dim_b ? 0 : fabs(log2(dim_a / dim_b));
        } else if (*a++ != *b++) {
            return INFINITY;
        }
    }
    return *a == *b ? distance : INFINITY;
}
