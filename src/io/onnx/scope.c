#include "io/onnx/scope.h"

/* Stands for NULL in a table. */
static const heft_value absent;

heft_scope heft_scope_make(heft_importer *importer, heft_frame *frame, const heft_scope *outer)
{
    return (heft_scope){importer, frame, outer, outer ? outer->call : NULL, {&importer->scratch}};
}

static heft_value *look_up(const heft_scope *scope, heft_span name)
{
    return name.size ? heft_table_get(&scope->names, name.bytes, name.size) : NULL;
}

heft_status heft_scope_bind(heft_scope *scope, heft_span name, heft_value *value)
{
    heft_importer *importer = scope->importer;
    if (look_up(scope, name))
        return heft_malformed(importer, "'%s' is defined more than once",
                              heft_span_string(&importer->scratch, name));
    if (name.size)
        heft_table_put(&scope->names, name.bytes, name.size, value ? value : (void *)&absent);
    return heft_check_memory(importer);
}

heft_status heft_scope_define(heft_scope *scope, heft_span name, heft_value **value)
{
    heft_graph *graph = scope->frame->graph;
    *value = name.size ? heft_value_new(graph, heft_span_string(graph->arena, name)) : NULL;
    return heft_scope_bind(scope, name, *value);
}

heft_value *heft_scope_own(const heft_scope *scope, heft_span name)
{
    heft_value *value = look_up(scope, name);
    return value == &absent ? NULL : value;
}

static heft_value *inner_value(heft_frame *frame, heft_value *outer)
{
    heft_value *inner = heft_table_get(&frame->inner, &outer->id, sizeof outer->id);
    if (inner)
        return inner;
    inner = heft_value_new(frame->graph, outer->name);
    heft_table_put(&frame->inner, &outer->id, sizeof outer->id, inner);
    return inner;
}

/* Passes a value of `home` down through every graph between that and `frame`. */
static heft_value *capture(heft_frame *frame, const heft_frame *home, heft_value *value)
{
    if (frame == home)
        return value;
    heft_value *outer = capture(frame->parent, home, value);
    if (!outer)
        return NULL;
    if (!heft_table_get(frame->taken, &outer->id, sizeof outer->id)) {
        heft_table_put(frame->taken, &outer->id, sizeof outer->id, outer);
        heft_node_set_input(frame->owner, frame->owner->input_count, outer);
        frame->owner->capture_count++;
    }
    return inner_value(frame, outer);
}

heft_status heft_scope_find(const heft_scope *scope, heft_span name, heft_value **value)
{
    heft_importer *importer = scope->importer;
    *value = NULL;
    if (name.size == 0)
        return HEFT_OK;
    for (const heft_scope *home = scope; home; home = home->outer) {
        heft_value *found = look_up(home, name);
        if (!found)
            continue;
        if (found != &absent)
            *value = capture(scope->frame, home->frame, found);
        return heft_check_memory(importer);
    }
    return heft_malformed(importer, "'%s' is not defined by any input, initializer or node",
                          heft_span_string(&importer->scratch, name));
}

void heft_frame_close(heft_frame *frame)
{
    const heft_node *owner = frame->owner;
    for (int i = owner->input_count - owner->capture_count; i < owner->input_count; i++)
        heft_graph_add_input(frame->graph, inner_value(frame, owner->inputs[i]));
}
