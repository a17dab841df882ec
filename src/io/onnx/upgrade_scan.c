/* Scan-8 had a batch axis on every operand, and an optional length for each sequence. It becomes
 * a Scan over the batch whose body holds a Scan over time. */
#include "graph/build.h"
#include "io/onnx/upgrade.h"

/* Cuts the scanned inputs to `length`, and pads the scanned outputs back to the full one. */
static void limit_length(heft_node *scan, heft_value *length, int carried)
{
    heft_value *zero = heft_emit_ints(scan, 1, (int64_t[]){0});
    heft_value *end =
        heft_emit_reshape(scan, heft_emit_cast(scan, length, HEFT_INT64), 1, (int64_t[]){1});
    heft_value *full =
        heft_emit2(scan, "Gather", heft_emit1(scan, "Shape", scan->inputs[carried]), zero);
    heft_value *rest = heft_emit2(scan, "Sub", full, end);
    heft_node *pads = heft_emit_node(scan, "Concat", 2, (heft_value *[]){zero, rest});
    heft_set_int(pads, "axis", 0);

    for (int i = carried; i < scan->input_count - scan->capture_count; i++)
        heft_node_set_input(scan, i, heft_emit3(scan, "Slice", scan->inputs[i], zero, end));
    for (int i = carried; i < scan->output_count; i++) {
        heft_node *pad = heft_append_to_output(scan, i, "Pad");
        heft_node_set_input(pad, 1, heft_node_output(pads, 0));
        heft_node_set_input(pad, 3, zero);
    }
}

static heft_value *add_input(heft_graph *body, const heft_value *outer)
{
    heft_value *input = heft_value_new(body, outer ? outer->name : "");
    heft_graph_add_input(body, input);
    return input;
}

/* The body that handles one item of the batch. */
static heft_graph *make_item_body(const heft_node *node, int carried)
{
    heft_graph *body = heft_graph_new(node->graph->arena);
    heft_node *scan = heft_node_new(body, NULL, "Scan");
    if (!scan)
        return NULL;
    scan->name = node->name;
    scan->capture_count = node->capture_count;
    heft_copy_attr(scan, node, "body");
    heft_copy_attr(scan, node, "num_scan_inputs");
    heft_ints directions = heft_attr_ints(node, "directions");
    if (directions.count > 0)
        heft_set_ints(scan, "scan_input_directions", directions.items, directions.count);

    heft_value *length = node->inputs[0] ? add_input(body, node->inputs[0]) : NULL;
    for (int i = 1; i < node->input_count; i++)
        heft_node_set_input(scan, i - 1, add_input(body, node->inputs[i]));
    for (int i = 0; i < node->output_count; i++)
        heft_graph_add_output(body, heft_emit_output(scan, i));
    if (length && !body->arena->failed)
        limit_length(scan, length, carried);
    return body;
}

heft_status heft_upgrade_scan(heft_node *node, heft_error *error)
{
    int operands = node->input_count - node->capture_count - 1;
    int64_t scanned = heft_attr_int(node, "num_scan_inputs", 0);
    if (scanned < 1 || scanned > operands)
        return heft_fail(error, HEFT_BAD_MODEL, "num_scan_inputs must be from 1 to %d", operands);
    heft_graph *body = make_item_body(node, operands - (int)scanned);
    if (!node->inputs[0])
        heft_node_set_inputs(node, node->input_count - 1, node->inputs + 1);
    heft_remove_attr(node, "directions");
    heft_set_int(node, "num_scan_inputs", node->input_count - node->capture_count);
    heft_set_attr(node, &(heft_attr){"body", HEFT_ATTR_GRAPH, .graph = body});
    return HEFT_OK;
}
