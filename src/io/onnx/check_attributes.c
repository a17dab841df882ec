/* Holds a node's attributes against its schemas, so that none is ignored in silence. */
#include <assert.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "io/onnx/schemas.h"
#include "ops/resolve.h"

enum {
    MOST_SCHEMAS = 4 /* of one operator, its entry's included */
};

typedef struct schema_list {
    const heft_attributes *items[MOST_SCHEMAS];
    int count;
    bool open;
} schema_list;

static bool covers_opset(const heft_schema *schema, int opset)
{
    if (opset == 0)
        return schema->until == 0;
    return opset >= schema->since && (schema->until == 0 || opset < schema->until);
}

static schema_list find_schemas(const heft_node *node)
{
    schema_list list = {0};
    const heft_op *op = heft_op_find(node->domain, node->op_type);
    if (op)
        list = (schema_list){{&op->attributes}, 1, op->attributes.open};
    const char *start = node->domain[0] ? node->domain : node->op_type;
    for (const heft_schema *schema = heft_schemas; schema->operator_name; schema++) {
        if (schema->operator_name[0] != start[0] || !heft_node_is(node, schema->operator_name))
            continue;
        assert(list.count < MOST_SCHEMAS);
        if (covers_opset(schema, node->opset))
            list.items[list.count++] = &schema->attributes;
    }
    return list;
}

static bool is_single(const heft_attr *attr, heft_type type)
{
    return attr->kind == HEFT_ATTR_ARRAY && attr->array.type == type &&
           heft_array_count(&attr->array) == 1;
}

static bool is_list(const heft_attr *attr, heft_type type)
{
    return attr->kind == HEFT_ATTR_ARRAY &&
           (attr->array.type == type || heft_array_count(&attr->array) == 0);
}

/* Whether a schema has the attribute in the form given. If one has its name in another form,
 * `expected` describes that. */
static bool is_understood(const schema_list *list, const heft_attr *attr, const char **expected)
{
    for (int i = 0; i < list->count; i++) {
        const heft_attributes *schema = list->items[i];
        const struct {
            const char *names;
            const char *description;
            bool fits;
        } forms[] = {
            {schema->integer, "an integer", is_single(attr, HEFT_INT64)},
            {schema->real, "a float", is_single(attr, HEFT_FLOAT32)},
            {schema->string, "a string", is_single(attr, HEFT_STRING)},
            {schema->integers, "a list of integers", is_list(attr, HEFT_INT64)},
            {schema->reals, "a list of floats", is_list(attr, HEFT_FLOAT32)},
            {schema->strings, "a list of strings", is_list(attr, HEFT_STRING)},
            {schema->tensor, "a tensor", attr->kind == HEFT_ATTR_ARRAY},
            {schema->graph, "a graph", attr->kind == HEFT_ATTR_GRAPH},
            {schema->type, "a type", attr->kind == HEFT_ATTR_TYPE},
        };
        for (int j = 0; j < HEFT_COUNT(forms); j++) {
            if (!heft_lists_attribute(forms[j].names, attr->name))
                continue;
            if (forms[j].fits)
                return true;
            *expected = forms[j].description;
        }
    }
    return false;
}

/* ONNX leaves names that start with two underscores to tools, for notes of their own. The first
 * opsets' `consumed_inputs` was advice on reusing memory. */
static bool is_annotation(const char *name)
{
    return strncmp(name, "__", 2) == 0 || strcmp(name, "consumed_inputs") == 0;
}

static void refuse_attribute(heft_node *node, const char *name, const char *expected)
{
    heft_arena *arena = node->graph->arena;
    const char *reason =
        expected ? heft_arena_printf(arena, "the attribute '%.200s' must be %s", name, expected)
                 : heft_arena_printf(arena, "heft does not know the attribute '%.200s'", name);
    heft_refuse_node(node, reason);
}

void heft_check_attributes(heft_node *node)
{
    /* heft's own operators belong to no opset, and no exporter writes them. */
    if (node->attr_count == 0 || strcmp(node->domain, "heft") == 0)
        return;
    schema_list list = find_schemas(node);

    /* Backwards, because removing an attribute moves the last one into its place. */
    for (int i = node->attr_count - 1; i >= 0; i--) {
        const heft_attr *attr = &node->attrs[i];
        const char *expected = NULL;
        if (is_understood(&list, attr, &expected))
            continue;
        if (expected || attr->graph || !(list.open || is_annotation(attr->name))) {
            refuse_attribute(node, attr->name, expected);
            return;
        }
        heft_remove_attr(node, attr->name);
    }
}
