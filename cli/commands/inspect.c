/* heft inspect: what a model holds, whether or not heft can run it. */
#include <inttypes.h>
#include <stdio.h>

#include "support/report.h"

typedef struct survey {
    heft_model_info info;
    heft_node_survey nodes;
    json_t *operators;
} survey;

static const char *domain_name(const char *domain)
{
    return domain[0] ? domain : "ai.onnx";
}

/* How many nodes each operator has, in order of first use. */
static json_t *count_operators(heft_names operators)
{
    json_t *counts = json_object();
    for (int i = 0; i < operators.count; i++) {
        json_t *name = heft_report_text(operators.items[i]);
        const char *key = json_string_value(name);
        json_int_t count = json_integer_value(json_object_get(counts, key));
        json_object_set_new(counts, key, json_integer(count + 1));
        json_decref(name);
    }
    return counts;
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

static void print_ports(const heft_model_info *info)
{
    int plain = info->plain_input_count;
    puts("\nInputs");
    for (int i = 0; i < plain; i++)
        print_port(&info->inputs[i]);
    if (plain < info->input_count)
        heft_print("  and %d with default values, which --json lists\n", info->input_count - plain);
    puts("\nOutputs");
    for (int i = 0; i < info->output_count; i++)
        print_port(&info->outputs[i]);
}

static void print_header(const heft_model_info *info)
{
    heft_print("Producer: %s\n", info->producer[0] ? info->producer : "unknown");
    heft_print("IR version: %" PRId64 "\n", info->ir_version);
    heft_print("Opsets:");
    for (int i = 0; i < info->opset_count; i++)
        heft_print("%s %s %d", i ? "," : "", domain_name(info->opsets[i].domain),
                   info->opsets[i].version);
    putchar('\n');
    if (info->metadata_count > 0)
        puts("\nMetadata");
    for (int i = 0; i < info->metadata_count; i++)
        heft_print("  %s: %s\n", info->metadata[i].name, info->metadata[i].text);
}

static void print_text(const survey *self)
{
    print_header(&self->info);
    print_ports(&self->info);
    puts("\nOperators");
    const char *name;
    const json_t *count;
    json_object_foreach(self->operators, name, count)
        heft_print("  %6d  %s\n", (int)json_integer_value(count), name);

    if (self->nodes.unsupported_count > 0)
        puts("\nUnsupported");
    for (int i = 0; i < self->nodes.unsupported_count; i++) {
        const heft_unsupported_node *node = &self->nodes.unsupported[i];
        heft_print("  node '%s': %s(%s) of domain %s, opset %d: %s\n", node->name, node->op,
                   node->input_types_text, domain_name(node->domain), node->opset, node->reason);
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

static json_t *refusal_json(const heft_unsupported_node *node)
{
    json_t *types = json_array();
    for (int i = 0; i < node->input_count; i++) {
        heft_type type = node->input_types[i];
        json_array_append_new(types, heft_report_text(type ? heft_type_name(type) : NULL));
    }
    return json_pack("{so so so si so so}", "node", heft_report_text(node->name), "op",
                     heft_report_text(node->op), "domain",
                     heft_report_text(domain_name(node->domain)), "opset", node->opset, "types",
                     types, "reason", heft_report_text(node->reason));
}

static void print_json(const survey *self)
{
    const heft_model_info *info = &self->info;
    json_t *opsets = json_object();
    for (int i = 0; i < info->opset_count; i++)
        set_member(opsets, domain_name(info->opsets[i].domain),
                   json_integer(info->opsets[i].version));
    json_t *metadata = json_object();
    for (int i = 0; i < info->metadata_count; i++)
        set_member(metadata, info->metadata[i].name, heft_report_text(info->metadata[i].text));
    json_t *unsupported = json_array();
    for (int i = 0; i < self->nodes.unsupported_count; i++)
        json_array_append_new(unsupported, refusal_json(&self->nodes.unsupported[i]));

    json_t *report = json_object();
    json_object_set_new(report, "producer", heft_report_text(info->producer));
    json_object_set_new(report, "ir_version", json_integer(info->ir_version));
    json_object_set_new(report, "opsets", opsets);
    json_object_set_new(report, "metadata", metadata);
    json_object_set_new(report, "inputs", ports_json(info->inputs, info->input_count));
    json_object_set_new(report, "outputs", ports_json(info->outputs, info->output_count));
    json_object_set(report, "operators", self->operators);
    json_object_set_new(report, "unsupported", unsupported);
    heft_report_print(report);
}

static heft_status describe(heft_cli *cli, heft_model_file *file)
{
    survey self;
    HEFT_TRY(heft_model_file_info(file, &cli->arena, &self.info, cli->error));
    heft_status status = heft_model_file_survey(file, &cli->arena, &self.nodes, cli->error);
    self.operators = count_operators(self.nodes.operators);
    if (cli->json)
        print_json(&self);
    else
        print_text(&self);
    json_decref(self.operators);
    if (status == HEFT_UNSUPPORTED)
        return heft_fail(cli->error, status, "heft cannot run %d of this model's nodes",
                         self.nodes.unsupported_count);
    return status;
}

static heft_status inspect(heft_cli *cli)
{
    heft_settings settings;
    HEFT_TRY(heft_settings_resolve(cli->options, &cli->arena, &settings, cli->error));
    heft_model_file *file;
    HEFT_TRY(heft_model_file_open(cli->operands.items[0], &settings, &file, cli->error));
    heft_status status = describe(cli, file);
    heft_model_file_close(file);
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
