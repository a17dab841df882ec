/* GraphProto. */
#include "io/onnx/scope.h"
#include "io/onnx/upgrade.h"

/* From this IR version, an initializer that is listed as an input is only its default. */
enum {
    IR_WITH_DEFAULTS = 4
};

typedef struct declaration {
    heft_span name;
    heft_port port;
} declaration;

static heft_status read_declaration(heft_importer *importer, heft_span source, declaration *result)
{
    heft_pb_ValueInfo info;
    HEFT_TRY(HEFT_DECODE(importer, ValueInfo, source, &info));
    HEFT_TRY(heft_import_type(importer, info.type, &result->port));
    result->name = info.name;
    result->port.name = heft_span_string(importer->arena, info.name);
    return heft_check_memory(importer);
}

static void declare_type(heft_value *value, const heft_port *port)
{
    if (value && value->type == HEFT_NO_TYPE) {
        value->type = port->type;
        value->element_type = port->element_type;
    }
}

static heft_status read_initializer(heft_importer *importer, heft_span source, bool sparse,
                                    heft_span *name, heft_array *array)
{
    const heft_supplied_tensor *supplied;
    HEFT_TRY(heft_find_supplied(importer, source, sparse, &supplied));
    if (supplied) {
        *name = heft_span_of(supplied->name);
        return heft_import_supplied(importer, supplied, array);
    }
    if (sparse)
        return heft_import_sparse_tensor(importer, source, name, array);
    return heft_import_tensor(importer, source, name, array);
}

static heft_status read_initializers(heft_scope *scope, heft_spans sources, bool sparse)
{
    for (int i = 0; i < sources.count; i++) {
        heft_span name;
        heft_array array;
        HEFT_TRY(read_initializer(scope->importer, sources.items[i], sparse, &name, &array));
        /* Some tools write an initializer twice. The last one counts. */
        heft_value *value = heft_scope_own(scope, name);
        if (!value)
            HEFT_TRY(heft_scope_define(scope, name, &value));
        heft_value_set_constant(scope->frame->graph, value, &array);
    }
    return heft_check_memory(scope->importer);
}

static heft_status check_rank(heft_importer *importer, const heft_port *port)
{
    if (port->rank <= HEFT_MAX_RANK)
        return HEFT_OK;
    return heft_fail(importer->error, HEFT_UNSUPPORTED, "'%s' has rank %d; heft allows at most %d",
                     port->name, port->rank, HEFT_MAX_RANK);
}

static heft_status add_input_port(heft_importer *importer, heft_port port, const heft_array *preset)
{
    heft_onnx *onnx = importer->onnx;
    if (preset && preset->type != port.type)
        return heft_malformed(importer, "the input '%s' is %s, but its initializer is %s",
                              port.name, heft_type_name(port.type), heft_type_name(preset->type));
    if (port.type == HEFT_NO_TYPE)
        return heft_fail(importer->error, HEFT_UNSUPPORTED,
                         "the input '%s' has no type that heft knows", port.name);
    port.optional |= preset != NULL;
    onnx->inputs[onnx->graph->input_count] = port;
    onnx->defaults[onnx->graph->input_count] = preset;
    return check_rank(importer, &port);
}

/* A loop has nothing else to shape its counter by, or its outputs if it never runs. */
static void declare_shape(heft_arena *arena, heft_value *value, const heft_port *port)
{
    if (value->constant || port->rank < 0 || port->rank > HEFT_MAX_RANK)
        return;
    heft_array shape = {.type = port->type, .rank = port->rank};
    for (int axis = 0; axis < port->rank; axis++)
        shape.dims[axis] = port->shape[axis] < 0 ? 0 : port->shape[axis];
    heft_error ignored;
    if (heft_check_shape(&shape, &ignored) != HEFT_OK)
        return;
    heft_make_dense(&shape);
    value->shape = heft_arena_copy(arena, &shape, 1, sizeof shape);
}

static heft_status add_input(heft_scope *scope, const declaration *input)
{
    heft_importer *importer = scope->importer;
    heft_value *value = heft_scope_own(scope, input->name);
    const heft_array *preset = value ? value->constant : NULL;
    if (preset && importer->onnx->ir_version < IR_WITH_DEFAULTS)
        return HEFT_OK;
    if (!preset)
        HEFT_TRY(heft_scope_define(scope, input->name, &value));
    if (!value)
        return heft_malformed(importer, "an input of the graph has no name");
    if (!scope->outer)
        HEFT_TRY(add_input_port(importer, input->port, preset));
    value->constant = value->shape = NULL;
    declare_type(value, &input->port);
    if (scope->outer)
        declare_shape(importer->arena, value, &input->port);
    heft_graph_add_input(scope->frame->graph, value);
    return heft_check_memory(importer);
}

static heft_status read_inputs(heft_scope *scope, heft_spans sources)
{
    heft_importer *importer = scope->importer;
    declaration *last = heft_arena_alloc(&importer->scratch, (size_t)sources.count, sizeof *last);
    if (!last)
        return heft_out_of_memory(importer->error);
    int last_count = 0;
    for (int i = 0; i < sources.count; i++) {
        declaration input;
        HEFT_TRY(read_declaration(importer, sources.items[i], &input));
        if (!scope->outer && heft_scope_own(scope, input.name))
            last[last_count++] = input;
        else
            HEFT_TRY(add_input(scope, &input));
    }
    for (int i = 0; i < last_count; i++)
        HEFT_TRY(add_input(scope, &last[i]));
    return HEFT_OK;
}

static heft_status read_value_infos(const heft_scope *scope, heft_spans sources)
{
    for (int i = 0; i < sources.count; i++) {
        declaration info;
        HEFT_TRY(read_declaration(scope->importer, sources.items[i], &info));
        declare_type(heft_scope_own(scope, info.name), &info.port);
    }
    return HEFT_OK;
}

static heft_status read_outputs(const heft_scope *scope, heft_spans sources)
{
    heft_importer *importer = scope->importer;
    for (int i = 0; i < sources.count; i++) {
        declaration output;
        heft_value *value;
        HEFT_TRY(read_declaration(importer, sources.items[i], &output));
        heft_status status = heft_scope_find(scope, output.name, &value);
        if (status != HEFT_OK)
            return heft_within(importer->error, status, "output %d of the graph", i);
        if (!value)
            return heft_malformed(importer, "output %d of the graph names no value", i);
        declare_type(value, &output.port);
        heft_graph_add_output(scope->frame->graph, value);
        if (scope->outer) {
            declare_shape(importer->arena, value, &output.port);
        } else {
            importer->onnx->outputs[i] = output.port;
            HEFT_TRY(check_rank(importer, &output.port));
        }
    }
    return heft_check_memory(importer);
}

static heft_status start_main_graph(heft_importer *importer, const heft_pb_Graph *source)
{
    heft_onnx *onnx = importer->onnx;
    size_t inputs = (size_t)source->input_list.count;
    size_t outputs = (size_t)source->output_list.count;
    onnx->graph_name = heft_span_string(importer->arena, source->name);
    onnx->graph_description = heft_span_string(importer->arena, source->doc_string);
    onnx->inputs = heft_arena_alloc(importer->arena, inputs, sizeof(heft_port));
    onnx->defaults = heft_arena_alloc(importer->arena, inputs, sizeof(heft_array *));
    onnx->outputs = heft_arena_alloc(importer->arena, outputs, sizeof(heft_port));
    return heft_check_memory(importer);
}

heft_status heft_import_graph(heft_importer *importer, heft_span source, heft_frame *frame,
                              const heft_scope *outer)
{
    heft_pb_Graph graph;
    HEFT_TRY(HEFT_DECODE(importer, Graph, source, &graph));
    if (!outer)
        HEFT_TRY(start_main_graph(importer, &graph));

    heft_scope scope = heft_scope_make(importer, frame, outer);
    HEFT_TRY(read_initializers(&scope, graph.initializer_list, false));
    HEFT_TRY(read_initializers(&scope, graph.sparse_initializer_list, true));
    HEFT_TRY(read_inputs(&scope, graph.input_list));
    HEFT_TRY(heft_import_nodes(&scope, graph.node_list));
    HEFT_TRY(read_outputs(&scope, graph.output_list));
    HEFT_TRY(read_value_infos(&scope, graph.value_info_list));
    HEFT_TRY(heft_sort_nodes(frame->graph, &importer->scratch, importer->error));
    return heft_upgrade_graph(frame->graph, importer->error);
}
