#include "plan/place/dequantized.h"

#include "ops/quantized/matmul_nbits.h"
#include "passes/quantize/quantized.h"

/* Of a GPU's memory. The rest is for the other weights, and for activations. */
static const double share_for_floats = 0.75;

typedef struct choosing {
    const heft_selector *selector;
    heft_table *names;
    double float_bytes; /* of the products that have gone to GPUs */
    bool has_quantized;
} choosing;

/* The bytes that a product's weights would take as floats; 0 unless they are quantised. */
static double float_bytes_of(const heft_node *node)
{
    if (!heft_is_conv(node) && !heft_is_matmul(node))
        return 0;
    double weights_per_element = 0;
    const heft_value *value = node->inputs[1];
    for (; value && !value->constant && value->producer;
         value = heft_node_input(value->producer, 0)) {
        if (heft_is_dequantize(value->producer))
            weights_per_element = 1;
        if (heft_node_is(value->producer, "heft.UnpackBlocks")) {
            const heft_block_params *params = value->producer->params;
            weights_per_element = 8.0 / (double)params->bits;
        }
    }
    if (!value || !value->constant)
        return 0;
    return sizeof(float) * weights_per_element * (double)heft_array_count(value->constant);
}

/* NULL for the host. */
static const heft_device *device_for(const choosing *self, const heft_node *node, double bytes)
{
    const heft_selector *selector = self->selector;
    const heft_rule *rule;
    const heft_device_list *ruled = heft_selector_placement(selector, node, &rule);
    const heft_device_list *devices = ruled ? ruled : &selector->devices;
    bool names_host =
        heft_device_list_holds(devices, NULL) && (ruled || !selector->host_is_unnamed);
    double room = 0;
    for (int i = 0; i < devices->count; i++)
        if (devices->items[i])
            room += share_for_floats * (double)devices->items[i]->limits.memory_bytes;
    return names_host && self->float_bytes + bytes > room ? NULL : devices->items[0];
}

static heft_status choose(choosing *self, heft_graph *graph, heft_error *error)
{
    HEFT_FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph)
                HEFT_TRY(choose(self, node->attrs[i].graph, error));
        double bytes = float_bytes_of(node);
        if (bytes == 0)
            continue;
        if (!device_for(self, node, bytes)) {
            self->has_quantized = true;
            continue;
        }
        self->float_bytes += bytes;
        if (!heft_table_put_name(self->names, node->name, node))
            return heft_out_of_memory(error);
    }
    return HEFT_OK;
}

heft_status heft_choose_dequantized(heft_graph *graph, const heft_selector *selector,
                                    heft_table *names, bool *for_host, heft_error *error)
{
    *for_host = true;
    if (selector->devices.count == 1 && selector->place.count == 0)
        return HEFT_OK;
    choosing self = {selector, names};
    HEFT_TRY(choose(&self, graph, error));
    *for_host = self.has_quantized || !selector->devices.items[0];
    return HEFT_OK;
}

bool heft_is_dequantized(const heft_table *names, const heft_node *node)
{
    if (!names)
        return false;
    for (const heft_origin *origin = node->fused; origin; origin = origin->next)
        if (heft_table_get_name(names, origin->name))
            return true;
    return heft_table_get_name(names, node->name) != NULL;
}
