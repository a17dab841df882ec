/* Gives readers a value in another layout or on another device, making each such copy once. */
#include "ops/fused/reorder.h"
#include "ops/resolve.h"
#include "plan/lower/lowering.h"

typedef struct conversion_key {
    int value;
    heft_layout layout; /* HEFT_STRIDED for a change of device alone */
    const heft_device *device;
} conversion_key;

static heft_value *recall(const heft_lowering *self, const conversion_key *key)
{
    return heft_table_get(&self->conversions, key, sizeof *key);
}

static heft_status remember(heft_lowering *self, const conversion_key *key, heft_value *result)
{
    const void *kept = heft_arena_copy(&self->plan->arena, key, 1, sizeof *key);
    if (!kept || !heft_table_put(&self->conversions, kept, sizeof *key, result))
        return heft_out_of_memory(self->error);
    return HEFT_OK;
}

static heft_array in_layout(const heft_array *source, heft_layout layout, const void *data)
{
    heft_array converted = *source;
    heft_set_layout(&converted, layout);
    converted.data = (void *)data;
    return converted;
}

static void fill_converted(const heft_packing *packing, void *packed)
{
    heft_array converted = in_layout(packing->source, (heft_layout)packing->numbers[0], packed);
    heft_array_copy(&converted, packing->source);
}

static void restore_converted(const heft_inverse *inverse)
{
    const heft_layout *layout = inverse->argument;
    heft_array converted = in_layout(&inverse->source, *layout, inverse->packed[0]);
    heft_array_copy(&inverse->source, &converted);
}

/* Through the cache of weights, so that plans share the copy. */
static heft_status convert_constant(heft_lowering *self, const heft_value *value,
                                    const conversion_key *key, heft_value **result)
{
    heft_plan *plan = self->plan;
    const void **list =
        heft_arena_grow(&plan->arena, plan->converted, (size_t)plan->converted_count, sizeof *list);
    heft_array *converted = heft_arena_copy(&plan->arena, value->constant, 1, sizeof *converted);
    *result = heft_value_new(plan->graph, value->name);
    if (!list || !converted || !*result)
        return heft_out_of_memory(self->error);
    plan->converted = list;

    heft_packing packing = {value->constant, "layout",
                            {key->layout},   heft_array_bytes(converted),
                            fill_converted,  .device = key->device};
    HEFT_TRY(heft_pack(self->weights, &packing, &list[plan->converted_count], self->error));
    converted->data = (void *)list[plan->converted_count++];
    heft_inverse inverse = {
        *value->constant, {converted->data}, restore_converted, &key->layout, sizeof key->layout};
    if (!key->device)
        heft_drop_original(self->weights, &inverse);
    converted->device = key->device;
    heft_set_layout(converted, key->layout);
    (*result)->type = value->type;
    (*result)->shape = converted;
    (*result)->constant = key->device ? value->constant : converted;
    return HEFT_OK;
}

/* Lowers a new node whose one output has the shape of its one input. */
static heft_status add_copier(heft_lowering *self, heft_node *node, const heft_device *device,
                              const char *reason, heft_value **result)
{
    const heft_value *value = heft_node_input(node, 0);
    *result = heft_node_output(node, 0);
    heft_array *shape =
        value ? heft_arena_copy(&self->plan->arena, value->shape, 1, sizeof *shape) : NULL;
    if (!*result || !shape || !reason)
        return heft_out_of_memory(self->error);
    node->name = node->next ? node->next->name : value->name;
    heft_placement *targets = &self->plan->targets;
    int threads = node->next ? heft_node_target(targets, node->next).threads : 0;
    heft_place_node(targets, node, (heft_target){device, threads});
    shape->data = NULL;
    (*result)->shape = shape;
    HEFT_TRY(heft_resolve_node(node, self->error));
    return heft_lower_node(self, node, reason);
}

heft_status heft_add_reorder(heft_lowering *self, heft_node *reader, heft_value *value,
                             heft_layout layout, const char *reason, heft_value **result)
{
    heft_node *node = heft_reorder_new(self->plan->graph, reader, value, layout);
    return add_copier(self, node, value->shape->device, reason, result);
}

heft_status heft_add_copy(heft_lowering *self, heft_node *reader, heft_value *value,
                          const heft_device *device, const char *reason, heft_value **result)
{
    heft_graph *graph = self->plan->graph;
    heft_node *node = heft_node_new(graph, reader, "heft.Copy");
    heft_node_set_input(node, 0, value);
    heft_node_set_output(node, 0, heft_value_new(graph, value->name));
    return add_copier(self, node, device ? device : value->shape->device, reason, result);
}

static bool is_view(const heft_value *value)
{
    const heft_node *producer = value->producer;
    return producer && producer->op->view && !heft_was_evaluated(producer);
}

/* The value on the device, if it is there or has been brought there. */
static heft_value *find_on(const heft_lowering *self, heft_value *value, const heft_device *device)
{
    conversion_key key = {value->id, HEFT_STRIDED, device};
    return value->shape->device == device ? value : recall(self, &key);
}

/* Takes all of a node's views again, of its input's copy on the device. */
static heft_status view_again(heft_lowering *self, heft_node *reader, const heft_node *view,
                              const heft_device *device)
{
    heft_graph *graph = self->plan->graph;
    heft_value *whole;
    HEFT_TRY(heft_bring(self, reader, view->inputs[0], device, &whole));

    heft_node *again = heft_node_new(graph, reader, view->op->name);
    heft_node_set_inputs(again, view->input_count, view->inputs);
    heft_node_set_input(again, 0, whole);
    for (int i = 0; i < view->output_count; i++) {
        const heft_value *value = view->outputs[i];
        heft_value *result = value ? heft_value_new(graph, value->name) : NULL;
        heft_node_set_output(again, i, result);
        if (!result)
            continue;
        result->type = value->type;
        result->shape = value->shape;
        HEFT_TRY(remember(self, &(conversion_key){value->id, HEFT_STRIDED, device}, result));
    }
    if (graph->arena->failed)
        return heft_out_of_memory(self->error);
    again->name = view->name;
    again->op = view->op;
    again->params = view->params;
    return heft_lower_node(self, again, NULL);
}

typedef struct pending_view {
    const heft_node *node;
    const struct pending_view *next;
} pending_view;

/* A view may have gaps or repeats, so it is the whole that travels, and is viewed again. Views of
 * views may be too many to recurse through. */
static heft_status bring_view(heft_lowering *self, heft_node *reader, heft_value *value,
                              const heft_device *device)
{
    const pending_view *first = NULL;
    for (; is_view(value) && !find_on(self, value, device); value = value->producer->inputs[0]) {
        pending_view earlier = {value->producer, first};
        first = heft_arena_copy(&self->plan->arena, &earlier, 1, sizeof earlier);
        if (!first)
            return heft_out_of_memory(self->error);
    }
    for (; first; first = first->next)
        HEFT_TRY(view_again(self, reader, first->node, device));
    return HEFT_OK;
}

static heft_status bring_anew(heft_lowering *self, heft_node *reader, heft_value *value,
                              const heft_device *device, heft_value **result)
{
    if (value->constant && !self->weights) {
        *result = value;
        return HEFT_OK;
    }
    if (value->constant)
        return convert_constant(self, value, &(conversion_key){0, HEFT_PLAIN, device}, result);
    if (device && value->shape->device)
        HEFT_TRY(heft_bring(self, reader, value, NULL, &value));
    const char *reason =
        heft_arena_printf(&self->plan->arena, "'%s' is on %s, and %s reads it on %s", value->name,
                          heft_selector_device(self->selector, value->shape->device)->name,
                          reader ? reader->op_type : "the caller",
                          heft_selector_device(self->selector, device)->name);
    return heft_add_copy(self, reader, value, device, reason, result);
}

heft_status heft_bring(heft_lowering *self, heft_node *reader, heft_value *value,
                       const heft_device *device, heft_value **result)
{
    HEFT_TRY(bring_view(self, reader, value, device));
    *result = find_on(self, value, device);
    if (*result)
        return HEFT_OK;
    HEFT_TRY(bring_anew(self, reader, value, device, result));
    return remember(self, &(conversion_key){value->id, HEFT_STRIDED, device}, *result);
}

heft_status heft_convert(heft_lowering *self, heft_node *reader, heft_value *value,
                         heft_layout layout, heft_value **result)
{
    conversion_key key = {value->id, heft_dense_layout(layout),
                          heft_node_device(&self->plan->targets, reader)};
    *result = recall(self, &key);
    if (*result)
        return HEFT_OK;
    if (value->constant) {
        HEFT_TRY(convert_constant(self, value, &key, result));
    } else {
        const char *reason =
            heft_arena_printf(&self->plan->arena, "%s reads '%s' as %s", reader->op_type,
                              value->name, heft_layout_name(layout));
        HEFT_TRY(heft_add_reorder(self, reader, value, key.layout, reason, result));
    }
    return remember(self, &key, *result);
}
