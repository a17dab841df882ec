#include "engines/signature.h"

#include <string.h>

bool heft_signature_has_op(const heft_signature *signature, const heft_op *op)
{
    if (!signature->ops)
        return signature->has_trait(op);
    for (const char *const *name = signature->ops; *name; name++)
        if (strcmp(*name, op->name) == 0)
            return true;
    return false;
}

static bool allows(const heft_signature *signature, heft_type_set own, const heft_array *operand)
{
    heft_type_set types = own ? own : signature->others;
    return !types || !operand || (types & heft_type_bit(operand->type));
}

bool heft_signature_fits(const heft_signature *signature, const heft_call *call)
{
    if (!heft_signature_has_op(signature, call->node->op))
        return false;
    const heft_type_set leading[] = {signature->input, signature->second};
    for (int i = 0; i < call->input_count; i++)
        if (!allows(signature, i < HEFT_COUNT(leading) ? leading[i] : 0, call->inputs[i]))
            return false;
    for (int i = 0; i < call->output_count; i++)
        if (!allows(signature, i == 0 ? signature->output : 0, call->outputs[i]))
            return false;
    return true;
}
