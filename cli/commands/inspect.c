/* heft inspect: what a model holds, whether or not heft can run it. */
#include <inttypes.h>
#include <stdio.h>

#include "ops/resolve.h"
#include "support/report.h"

typedef struct survey {
    const heft_onnx *onnx;
    json_t *operators; /* how many nodes each has, before any is lowered */
    heft_refusals refusals;
} survey;

static const char *domain_name(const char *domain)
{
    return domain[0] ? domain : "ai.onnx";
}

static void count_operators(heft_cli *cli, const heft_graph *graph, json_t *counts)
{
    HEFT_FOR_EACH_NODE (node, graph) {
        json_t *name = heft_report_text(heft_cli_format(cli, "%s%s%s", node->domain,
                                                        node->domain[0] ? "." : "", node->op_type));
        const char *key = json_string_value(name);
        json_int_t count = json_integer_value(json_object_get(counts, key));
        json_object_set_new(counts, key, json_integer(count + 1));
        json_decref(name);
        for (int i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph)
                count_operators(cli, node->attrs[i].graph, counts);
    }
}

static int inputs_without_defaults(const heft_onnx *onnx)
{
    int count = 0;
    while (count < onnx->graph->input_count && !onnx->defaults[count])
        count++;
    return count;
}

/* ---- Text ---- */

static void print_port(const heft_port *port)
{
    heft_print("  %s: %s", port->name, port->type_name);
    for (int axis = 0; axis < port->rank; axis++) {
        fputs(axis ? ", " : " [", stdout);
        if (port->shape[axis] >= 0)
            heft_print("%" PRId64, port->shape[axis]);
        else
            heft_print("%s", port->dim_names[axis][0] ? port->dim_names[axis] : "?");
    }
    if (port->rank >= 0)
        fputs(port->rank ? "]" : " []", stdout);
    putchar('\n');
}

static void print_ports(const heft_onnx *onnx)
{
    int plain = inputs_without_defaults(onnx);
    puts("\nInputs");
    for (int i = 0; i < plain; i++)
        print_port(&onnx->inputs[i]);
    if (plain < onnx->graph->input_count)
        heft_print("  and %d with default values, which --json lists\n",
                   onnx->graph->input_count - plain);
    puts("\nOutputs");
    for (int i = 0; i < onnx->graph->output_count; i++)
        print_port(&onnx->outputs[i]);
}

static void print_header(const heft_onnx *onnx)
{
    heft_print("Producer: %s\n", onnx->producer[0] ? onnx->producer : "unknown");
    heft_print("IR version: %" PRId64 "\n", onnx->ir_version);
    heft_print("Opsets:");
    for (int i = 0; i < onnx->opset_count; i++)
        heft_print("%s %s %d", i ? "," : "", domain_name(onnx->opsets[i].domain),
                   onnx->opsets[i].version);
    putchar('\n');
    if (onnx->metadata_count > 0)
        puts("\nMetadata");
    for (int i = 0; i < onnx->metadata_count; i++)
        heft_print("  %s: %s\n", onnx->metadata[i].key, onnx->metadata[i].value);
}

static void print_text(const survey *self)
{
    print_header(self->onnx);
    print_ports(self->onnx);
    puts("\nOperators");
    const char *name;
    const json_t *count;
    json_object_foreach(self->operators, name, count)
        heft_print("  %6d  %s\n", (int)json_integer_value(count), name);

    if (self->refusals.count > 0)
        puts("\nUnsupported");
    for (int i = 0; i < self->refusals.count; i++) {
        const heft_node *node = self->refusals.items[i].node;
        heft_print("  node '%s': %s(%s) of domain %s, opset %d: %s\n", node->name, node->op_type,
                   heft_input_types_text(node).text, domain_name(node->domain), node->opset,
                   self->refusals.items[i].reason);
    }
}

/* ---- JSON ---- */

static json_t *shape_json(const heft_port *port)
{
    json_t *shape = port->rank < 0 ? json_null() : json_array();
    for (int axis = 0; axis < port->rank; axis++) {
        const char *name = port->dim_names[axis][0] ? port->dim_names[axis] : NULL;
        int64_t size = port->shape[axis];
        json_array_append_new(shape, size >= 0 ? json_integer(size) : heft_report_text(name));
    }
    return shape;
}

static json_t *ports_json(const heft_port *ports, int count)
{
    json_t *list = json_array();
    for (const heft_port *port = ports; port < ports + count; port++)
        json_array_append_new(list, json_pack("{so so so sb}", "name", heft_report_text(port->name),
                                              "type", heft_report_text(port->type_name), "shape",
                                              shape_json(port), "optional", port->optional));
    return list;
}

/* Sets a member whose name comes from the model, and may not be UTF-8. */
static void set_member(json_t *object, const char *name, json_t *value)
{
    json_t *key = heft_report_text(name);
    json_object_set_new(object, json_string_value(key), value);
    json_decref(key);
}

static json_t *refusal_json(const heft_refusal *refusal)
{
    const heft_node *node = refusal->node;
    json_t *types = json_array();
    for (int i = 0; i < node->input_count; i++) {
        heft_type type = node->inputs[i] ? node->inputs[i]->type : HEFT_NO_TYPE;
        json_array_append_new(types, heft_report_text(type ? heft_type_name(type) : NULL));
    }
    return json_pack("{so so so si so so}", "node", heft_report_text(node->name), "op",
                     heft_report_text(node->op_type), "domain",
                     heft_report_text(domain_name(node->domain)), "opset", node->opset, "types",
                     types, "reason", heft_report_text(refusal->reason));
}

static void print_json(const survey *self)
{
    const heft_onnx *onnx = self->onnx;
    json_t *opsets = json_object();
    for (int i = 0; i < onnx->opset_count; i++)
        set_member(opsets, domain_name(onnx->opsets[i].domain),
                   json_integer(onnx->opsets[i].version));
    json_t *metadata = json_object();
    for (int i = 0; i < onnx->metadata_count; i++)
        set_member(metadata, onnx->metadata[i].key, heft_report_text(onnx->metadata[i].value));
    json_t *unsupported = json_array();
    for (int i = 0; i < self->refusals.count; i++)
        json_array_append_new(unsupported, refusal_json(&self->refusals.items[i]));

    json_t *report = json_object();
    json_object_set_new(report, "producer", heft_report_text(onnx->producer));
    json_object_set_new(report, "ir_version", json_integer(onnx->ir_version));
    json_object_set_new(report, "opsets", opsets);
    json_object_set_new(report, "metadata", metadata);
    json_object_set_new(report, "inputs", ports_json(onnx->inputs, onnx->graph->input_count));
    json_object_set_new(report, "outputs", ports_json(onnx->outputs, onnx->graph->output_count));
    json_object_set(report, "operators", self->operators);
    json_object_set_new(report, "unsupported", unsupported);
    heft_report_print(report);
}

static heft_status describe(heft_cli *cli, const heft_onnx *onnx)
{
    survey self = {onnx, json_object()};
    count_operators(cli, onnx->graph, self.operators);
    heft_status status = heft_resolve(onnx->graph, &self.refusals, cli->error);
    if (cli->json)
        print_json(&self);
    else
        print_text(&self);
    json_decref(self.operators);
    if (status == HEFT_UNSUPPORTED)
        return heft_fail(cli->error, status, "heft cannot run %d of this model's nodes",
                         self.refusals.count);
    return status;
}

static heft_status inspect(heft_cli *cli)
{
    heft_settings settings;
    HEFT_TRY(heft_settings_resolve(cli->options, &cli->arena, &settings, cli->error));
    heft_onnx onnx;
    heft_status status =
        heft_onnx_open(cli->operands.items[0], heft_file_access_for(&settings), &onnx, cli->error);
    if (status == HEFT_OK)
        status = describe(cli, &onnx);
    heft_onnx_close(&onnx);
    return status;
}

const heft_command heft_inspect_command = {
    .name = "inspect",
    .operands = "MODEL",
    .summary = "List a model's inputs, outputs and operators, and all that heft cannot run.",
    .min_operands = 1,
    .max_operands = 1,
    .run = inspect,
};
