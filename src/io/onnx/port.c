/* TypeProto. */
#include "io/onnx/importer.h"

static heft_status read_type(heft_importer *self, heft_span source, int depth, heft_port *port);

static heft_status read_shape(heft_importer *self, heft_span source, heft_port *port)
{
    heft_pb_Shape shape;
    HEFT_TRY(HEFT_DECODE(self, Shape, source, &shape));
    int rank = shape.dim_list.count;
    int64_t *dims = heft_arena_alloc(self->arena, (size_t)rank, sizeof *dims);
    const char **names = heft_arena_alloc(self->arena, (size_t)rank, sizeof *names);
    if (!dims || !names)
        return heft_out_of_memory(self->error);
    for (int axis = 0; axis < rank; axis++) {
        heft_pb_Dimension dim;
        HEFT_TRY(HEFT_DECODE(self, Dimension, shape.dim_list.items[axis], &dim));
        dims[axis] = dim.has_dim_value && dim.dim_value >= 0 ? dim.dim_value : -1;
        names[axis] = heft_span_string(self->arena, dim.dim_param);
    }
    port->rank = rank;
    port->shape = dims;
    port->dim_names = names;
    return HEFT_OK;
}

static heft_status read_tensor_type(heft_importer *self, heft_span source, heft_port *port)
{
    heft_pb_TensorType tensor;
    HEFT_TRY(HEFT_DECODE(self, TensorType, source, &tensor));
    port->type = heft_type_from_onnx(tensor.elem_type);
    port->type_name = heft_arena_printf(self->arena, "tensor(%s)", heft_type_name(port->type));
    return tensor.shape.bytes ? read_shape(self, tensor.shape, port) : HEFT_OK;
}

static heft_status read_contents(heft_importer *self, heft_span source, int depth, heft_port *port)
{
    heft_pb_Container container;
    HEFT_TRY(HEFT_DECODE(self, Container, source, &container));
    return read_type(self, container.elem_type, depth + 1, port);
}

static heft_status read_sequence_type(heft_importer *self, heft_span source, int depth,
                                      heft_port *port)
{
    heft_port element;
    HEFT_TRY(read_contents(self, source, depth, &element));
    port->type = HEFT_SEQUENCE;
    port->element_type = element.type;
    port->type_name = heft_arena_printf(self->arena, "seq(%s)", element.type_name);
    return HEFT_OK;
}

static heft_status read_map_type(heft_importer *self, heft_span source, int depth, heft_port *port)
{
    heft_pb_MapType map;
    heft_port value;
    HEFT_TRY(HEFT_DECODE(self, MapType, source, &map));
    HEFT_TRY(read_type(self, map.value_type, depth + 1, &value));
    const char *key = heft_type_name(heft_type_from_onnx(map.key_type));
    port->type = HEFT_MAP;
    port->element_type = value.type;
    port->type_name = heft_arena_printf(self->arena, "map(%s,%s)", key, value.type_name);
    return HEFT_OK;
}

static heft_status read_optional_type(heft_importer *self, heft_span source, int depth,
                                      heft_port *port)
{
    HEFT_TRY(read_contents(self, source, depth, port));
    port->optional = 1;
    port->type_name = heft_arena_printf(self->arena, "optional(%s)", port->type_name);
    return HEFT_OK;
}

static heft_status read_type(heft_importer *self, heft_span source, int depth, heft_port *port)
{
    if (depth > HEFT_MAX_NESTING)
        return heft_malformed(self, "a type is nested more than %d deep", HEFT_MAX_NESTING);
    heft_pb_Type type;
    HEFT_TRY(HEFT_DECODE(self, Type, source, &type));
    *port = (heft_port){.name = "", .type_name = "", .rank = -1};
    if (type.tensor.bytes)
        HEFT_TRY(read_tensor_type(self, type.tensor, port));
    else if (type.sequence.bytes)
        HEFT_TRY(read_sequence_type(self, type.sequence, depth, port));
    else if (type.map.bytes)
        HEFT_TRY(read_map_type(self, type.map, depth, port));
    else if (type.optional.bytes)
        HEFT_TRY(read_optional_type(self, type.optional, depth, port));
    return heft_check_memory(self);
}

heft_status heft_import_type(heft_importer *self, heft_span source, heft_port *port)
{
    return read_type(self, source, 0, port);
}
