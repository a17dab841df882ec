#include "engines/kernel.h"

#include <assert.h>

bool heft_kernel_serves(const heft_kernel *kernel, const heft_node *node)
{
    if (!kernel->signatures)
        return true;
    for (const heft_signature *entry = kernel->signatures; heft_is_signature(entry); entry++)
        if (heft_signature_has_op(entry, node->op))
            return true;
    return false;
}

const heft_signature *heft_kernel_signature(const heft_kernel *kernel, const heft_call *call)
{
    assert(kernel->signatures);
    for (const heft_signature *entry = kernel->signatures; heft_is_signature(entry); entry++)
        if (heft_signature_fits(entry, call))
            return entry;
    return NULL;
}

static bool takes_only_float32(const heft_kernel *kernel)
{
    for (const heft_signature *entry = kernel->signatures; heft_is_signature(entry); entry++)
        if ((entry->input | entry->second | entry->output | entry->others) != HEFT_F32)
            return false;
    return true;
}

const char *heft_kernel_rejects(const heft_kernel *kernel, const heft_site *site)
{
    assert(heft_kernel_serves(kernel, site->call.node));
    if (kernel->signatures && !heft_kernel_signature(kernel, &site->call))
        return takes_only_float32(kernel) ? "it takes only float32" : "it is for other types";
    return kernel->rejects ? kernel->rejects(site) : NULL;
}

heft_layout heft_kernel_input_layout(const heft_kernel *kernel, const heft_site *site, int input)
{
    return kernel->input_layout ? kernel->input_layout(site, input) : HEFT_PLAIN;
}

heft_layout heft_kernel_output_layout(const heft_kernel *kernel, const heft_site *site)
{
    return kernel->output_layout ? kernel->output_layout(site) : HEFT_PLAIN;
}

static void lay_out(heft_array *output, heft_layout layout, const heft_call *call)
{
    if (output && layout == HEFT_LIKE_INPUTS)
        heft_set_layout_like(output, call->inputs, call->input_count);
    else if (output)
        heft_set_layout(output, layout);
}

void heft_lay_out_output(heft_array *output, heft_layout layout, const heft_call *call)
{
    lay_out(output, layout, call);
    for (int i = 1; i < call->output_count && output == call->outputs[0]; i++)
        if (call->node->op->flags & HEFT_OP_ONE_LAYOUT)
            lay_out(call->outputs[i], layout, call);
}

void heft_kernel_release(const heft_kernel *kernel, heft_prepared *prepared, heft_weights *weights)
{
    assert(!prepared->own || kernel->release);
    if (prepared->own)
        kernel->release(prepared->own);
    for (int i = 0; i < HEFT_MAX_PACKED; i++)
        heft_unpack(weights, prepared->packed[i]);
    *prepared = (heft_prepared){0};
}

double heft_call_bytes(const heft_call *call)
{
    bool picks = call->node->op->flags & HEFT_OP_PICKS;
    double bytes = picks ? (double)heft_array_bytes(call->outputs[0]) : 0;
    for (int i = picks; i < call->input_count; i++)
        if (call->inputs[i])
            bytes += (double)heft_array_bytes(call->inputs[i]);
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            bytes += (double)heft_array_bytes(call->outputs[i]);
    return bytes;
}

double heft_call_operations(const heft_call *call)
{
    const heft_op *op = call->node->op;
    return op->operations ? op->operations(call) : heft_call_bytes(call) / sizeof(float);
}
