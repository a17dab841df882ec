/* AttributeProto. */
#include <string.h>

#include "io/onnx/scope.h"

/* Lists of tensors, graphs and types are missing because no operator takes them. */
typedef enum attribute_type {
    UNDEFINED = 0,
    FLOAT = 1,
    INT = 2,
    STRING = 3,
    TENSOR = 4,
    GRAPH = 5,
    FLOATS = 6,
    INTS = 7,
    STRINGS = 8,
    SPARSE_TENSOR = 11,
    TYPE = 13,
} attribute_type;

typedef struct reader {
    heft_importer *importer;
    heft_frame *frame;
    heft_node *node;
    heft_table captures;
    heft_frame *subgraphs;
    int subgraph_count;
} reader;

/* The oldest files leave the type out. */
static attribute_type type_of(const heft_pb_Attribute *source)
{
    if (source->type != UNDEFINED)
        return (attribute_type)source->type;
    const bool present[] = {
        [FLOAT] = source->has_f,
        [INT] = source->has_i,
        [STRING] = source->s.bytes,
        [TENSOR] = source->t.bytes,
        [GRAPH] = source->g.bytes,
        [FLOATS] = source->float_data.packed.bytes,
        [INTS] = source->int_data.packed.bytes,
        [STRINGS] = source->string_list.items,
    };
    for (attribute_type type = FLOAT; type <= STRINGS; type++)
        if (present[type])
            return type;
    return UNDEFINED;
}

static heft_status read_ints(heft_importer *importer, heft_packed_numbers numbers,
                             heft_array *array)
{
    *array = heft_array_make(HEFT_INT64, 1, &(int64_t){heft_varint_count(numbers)}, NULL);
    HEFT_TRY(heft_array_allocate(array, importer->arena, importer->error));
    return heft_read_varints(numbers, sizeof(int64_t), array->data, importer->error);
}

static heft_status read_floats(heft_importer *importer, heft_span packed, heft_array *array)
{
    if (packed.size % sizeof(float) != 0)
        return heft_malformed(importer, "its list of floats is damaged");
    void *data = heft_arena_copy(importer->arena, packed.bytes, packed.size, 1);
    *array =
        heft_array_make(HEFT_FLOAT32, 1, &(int64_t){(int64_t)(packed.size / sizeof(float))}, data);
    return heft_check_memory(importer);
}

static heft_status read_string(heft_importer *importer, heft_span source, heft_attr *attr)
{
    const char *string = heft_span_string(importer->arena, source);
    attr->array = heft_array_make(HEFT_STRING, 0, NULL,
                                  heft_arena_copy(importer->arena, &string, 1, sizeof string));
    HEFT_TRY(heft_check_memory(importer));
    attr->string_size = strlen(string) < source.size ? source.size : 0;
    return HEFT_OK;
}

/* Only a Constant's tensor is left in the file, so that operators can read theirs in place. */
static heft_status read_tensor(const reader *self, heft_span source, heft_array *array)
{
    heft_importer *importer = self->importer;
    HEFT_TRY(heft_import_tensor(importer, source, NULL, array));
    if (heft_is_aligned(array) || heft_node_is(self->node, "Constant"))
        return HEFT_OK;
    heft_array stored = *array;
    return heft_array_clone(&stored, importer->arena, array, importer->error);
}

static heft_status read_subgraph(reader *self, const heft_scope *scope, heft_span source,
                                 heft_attr *attr)
{
    heft_importer *importer = self->importer;
    attr->kind = HEFT_ATTR_GRAPH;
    attr->graph = heft_graph_new(importer->arena);
    self->subgraphs = heft_arena_grow(&importer->scratch, self->subgraphs,
                                      (size_t)self->subgraph_count, sizeof(heft_frame));
    if (!attr->graph || !self->subgraphs)
        return heft_out_of_memory(importer->error);
    heft_frame *frame = &self->subgraphs[self->subgraph_count++];
    *frame =
        (heft_frame){attr->graph, self->frame, self->node, &self->captures, {&importer->scratch}};
    return heft_import_graph(importer, source, frame, scope);
}

static heft_status read_type(heft_importer *importer, heft_span source, heft_attr *attr)
{
    heft_port port;
    HEFT_TRY(heft_import_type(importer, source, &port));
    attr->kind = HEFT_ATTR_TYPE;
    attr->array.type = port.type;
    attr->element_type = port.element_type;
    return HEFT_OK;
}

static heft_status add_attribute(reader *self, const heft_scope *scope, const char *name,
                                 const heft_pb_Attribute *source)
{
    heft_importer *importer = self->importer;
    heft_attr attr = {name};
    switch (type_of(source)) {
    case FLOAT:
        heft_set_float(self->node, name, source->f);
        return HEFT_OK;
    case INT:
        heft_set_int(self->node, name, source->i);
        return HEFT_OK;
    case STRING:
        HEFT_TRY(read_string(importer, source->s, &attr));
        break;
    case FLOATS:
        HEFT_TRY(read_floats(importer, source->float_data.packed, &attr.array));
        break;
    case INTS:
        HEFT_TRY(read_ints(importer, source->int_data, &attr.array));
        break;
    case STRINGS:
        HEFT_TRY(
            heft_spans_array(importer->arena, source->string_list, &attr.array, importer->error));
        break;
    case TENSOR:
        HEFT_TRY(read_tensor(self, source->t, &attr.array));
        break;
    case SPARSE_TENSOR:
        HEFT_TRY(heft_import_sparse_tensor(importer, source->sparse_tensor, NULL, &attr.array));
        break;
    case GRAPH:
        HEFT_TRY(read_subgraph(self, scope, source->g, &attr));
        break;
    case TYPE:
        HEFT_TRY(read_type(importer, source->tp, &attr));
        break;
    case UNDEFINED:
        return HEFT_OK; /* it holds nothing */
    default:
        /* It is kept as HEFT_NO_TYPE, so that it can be refused by name. */
        attr.kind = HEFT_ATTR_TYPE;
        break;
    }
    heft_set_attr(self->node, &attr);
    return HEFT_OK;
}

static heft_status read_attribute(reader *self, const heft_scope *scope, heft_span source)
{
    heft_importer *importer = self->importer;
    heft_pb_Attribute attribute;
    HEFT_TRY(HEFT_DECODE(importer, Attribute, source, &attribute));
    const char *name = heft_span_string(importer->arena, attribute.name);
    heft_status status = heft_follow_reference(&scope, &attribute);
    if (status == HEFT_OK && scope)
        status = add_attribute(self, scope, name, &attribute);
    return status == HEFT_OK ? HEFT_OK
                             : heft_within(importer->error, status, "attribute '%s'", name);
}

heft_status heft_import_attributes(const heft_scope *scope, heft_spans attributes, heft_node *node)
{
    reader self = {scope->importer, scope->frame, node, {&scope->importer->scratch}};
    for (int i = 0; i < attributes.count; i++)
        HEFT_TRY(read_attribute(&self, scope, attributes.items[i]));
    for (int i = 0; i < self.subgraph_count; i++)
        heft_frame_close(&self.subgraphs[i]);
    return heft_check_memory(scope->importer);
}
