#include "ops/custom.h"

#include <assert.h>
#include <string.h>

struct heft_custom_entry {
    heft_custom_entry *next;
    heft_custom_op definition;
    heft_op op;
};

struct heft_custom_node {
    heft_custom_node *next;
    const heft_custom_entry *entry;
    bool has_state;
    void *state;
};

static const heft_custom_op *definition_of(const heft_node *node)
{
    return &node->custom->entry->definition;
}

/* Opening a model resolves all its nodes, so no later call, on another thread, writes anything. */
static heft_status make_state(const heft_node *node, void *params, heft_error *error)
{
    (void)params;
    const heft_custom_op *definition = definition_of(node);
    heft_custom_node *custom = node->custom;
    if (custom->has_state)
        return HEFT_OK;
    void *state = definition->user;
    if (definition->create)
        HEFT_TRY(definition->create(definition->user, node, &state, error));
    custom->state = state;
    custom->has_state = true;
    return HEFT_OK;
}

static heft_status set_types(const heft_node *node, heft_error *error)
{
    const heft_custom_op *definition = definition_of(node);
    if (definition->types)
        HEFT_TRY(definition->types(node->custom->state, node, error));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !heft_type_is(node->outputs[i]->type, HEFT_TENSORS))
            return heft_fail(error, HEFT_BAD_ARGUMENT,
                             "the operator gives output %d no type of tensor", i);
    return HEFT_OK;
}

static heft_status infer(const heft_call *call)
{
    return definition_of(call->node)->infer(call->node->custom->state, call);
}

static heft_status compute(const heft_call *call)
{
    assert(call->node->custom->has_state);
    return definition_of(call->node)->compute(call->node->custom->state, call);
}

/* An output that the operator forgot would otherwise show an earlier run's data, or none. */
static heft_status evaluate(const heft_call *call)
{
    const int unmade = -1;
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            call->outputs[i]->rank = unmade;
    heft_status status = compute(call);
    for (int i = 0; i < call->output_count; i++) {
        heft_array *output = call->outputs[i];
        if (!output || output->rank != unmade)
            continue;
        *output = heft_array_make(output->type, 1, (const int64_t[]){0}, NULL);
        if (status == HEFT_OK)
            status = heft_fail(call->error, HEFT_BAD_ARGUMENT, "the operator made no output %d", i);
    }
    return status;
}

static const heft_custom_entry *find(const heft_custom_ops *set, const char *domain,
                                     const char *name)
{
    for (const heft_custom_entry *entry = set->entries; entry; entry = entry->next)
        if (strcmp(entry->definition.name, name) == 0 &&
            strcmp(entry->definition.domain, domain) == 0)
            return entry;
    return NULL;
}

static bool is_reserved(const char *domain)
{
    return !domain[0] || strcmp(domain, "ai.onnx") == 0 || strcmp(domain, "heft") == 0;
}

bool heft_may_be_custom(const char *domain, const char *name)
{
    return !is_reserved(domain) && !heft_op_find(domain, name);
}

static const char *fault_in(const heft_custom_ops *set, const heft_custom_op *op)
{
    if (is_reserved(op->domain))
        return "needs a domain of its own";
    if (heft_op_find(op->domain, op->name))
        return "is one that heft has already";
    if (find(set, op->domain, op->name))
        return "is given twice";
    if (op->inputs.min < 0 || op->inputs.max < op->inputs.min || op->outputs.min < 0 ||
        op->outputs.max < heft_max(op->outputs.min, 1))
        return "has an impossible number of inputs or outputs";
    return op->compute ? NULL : "has no function to compute it";
}

static heft_op entry_for(const heft_custom_op *definition, const char *name)
{
    bool is_dynamic = !definition->infer;
    return (heft_op){
        .name = name,
        .inputs = {definition->inputs.min, definition->inputs.max},
        .outputs = {definition->outputs.min, definition->outputs.max},
        .flags = HEFT_OP_KEEPS_TYPE | (definition->is_pure ? 0 : HEFT_OP_RANDOM),
        .accepts = HEFT_TENSORS,
        .shape_inputs = is_dynamic ? 0 : definition->shape_inputs,
        .parse = make_state,
        .types = set_types,
        .infer = is_dynamic ? NULL : infer,
        .reference = is_dynamic ? NULL : compute,
        .evaluate = is_dynamic ? evaluate : NULL,
    };
}

heft_status heft_custom_ops_add(heft_custom_ops *set, const heft_custom_op *definition,
                                heft_error *error)
{
    const char *domain = definition->domain;
    const char *name = definition->name;
    if (!domain || !name || !name[0])
        return heft_fail(error, HEFT_BAD_ARGUMENT, "a custom operator needs a domain and a name");
    const char *fault = fault_in(set, definition);
    if (fault)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "the operator '%.200s' of domain '%.200s' %s",
                         name, domain, fault);

    heft_custom_entry *entry = heft_arena_alloc(&set->arena, 1, sizeof *entry);
    const char *own_domain = heft_arena_string(&set->arena, domain, strlen(domain));
    const char *full_name = heft_arena_printf(&set->arena, "%s.%s", domain, name);
    if (!entry || !own_domain || !full_name)
        return heft_out_of_memory(error);
    *entry = (heft_custom_entry){set->entries, *definition, entry_for(definition, full_name)};
    entry->definition.domain = own_domain;
    entry->definition.name = full_name + strlen(domain) + 1;
    set->entries = entry;
    return HEFT_OK;
}

heft_status heft_custom_ops_claim(heft_custom_ops *set, heft_node *node, heft_error *error)
{
    const heft_custom_entry *entry = set ? find(set, node->domain, node->op_type) : NULL;
    if (!entry)
        return HEFT_OK;
    heft_custom_node *custom = heft_arena_alloc(&set->arena, 1, sizeof *custom);
    if (!custom)
        return heft_out_of_memory(error);
    *custom = (heft_custom_node){set->nodes, entry};
    set->nodes = node->custom = custom;
    return HEFT_OK;
}

void heft_custom_ops_release(heft_custom_ops *set)
{
    for (const heft_custom_node *node = set->nodes; node; node = node->next) {
        const heft_custom_op *definition = &node->entry->definition;
        if (node->has_state && definition->create && definition->destroy)
            definition->destroy(definition->user, node->state);
    }
    heft_arena_release(&set->arena);
    *set = (heft_custom_ops){0};
}

const heft_op *heft_custom_node_op(const heft_custom_node *node)
{
    return &node->entry->op;
}
