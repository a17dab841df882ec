/* Model-local functions, which are inlined, and the opsets of those and of the model. */
#include <string.h>

#include "io/onnx/scope.h"
#include "ops/op.h"

/* Functions that each call the next twice can make a tiny file fill all memory. */
enum {
    MOST_INLINED_NODES = 1 << 18,
    MOST_INLINED_BYTES = 64 << 20, /* of the file, read again at each call */
    INLINED_BYTES_PER_BYTE = 16
};

struct heft_function {
    heft_pb_Function source;
    size_t size; /* in the file */
    heft_opset *opsets;
    int opset_count;
};

const char *heft_import_domain(heft_arena *arena, heft_span domain)
{
    return domain.size == 0 || heft_span_is(domain, "ai.onnx") ? ""
                                                               : heft_span_string(arena, domain);
}

heft_status heft_import_opsets(heft_importer *importer, heft_spans sources, heft_opset **opsets,
                               int *count)
{
    HEFT_TRY(heft_check_limit(importer, sources.count, HEFT_MAX_OPSETS, "opsets"));
    *opsets = heft_arena_alloc(importer->arena, (size_t)sources.count, sizeof **opsets);
    if (!*opsets)
        return heft_out_of_memory(importer->error);
    for (*count = 0; *count < sources.count; ++*count) {
        heft_pb_Opset opset;
        HEFT_TRY(HEFT_DECODE(importer, Opset, sources.items[*count], &opset));
        const char *domain = heft_import_domain(importer->arena, opset.domain);
        if (!domain[0] && opset.version < 1)
            return heft_malformed(importer, "the opset is %d; expected at least 1", opset.version);
        (*opsets)[*count] = (heft_opset){domain, opset.version};
    }
    return HEFT_OK;
}

static int version_in(const heft_opset *opsets, int count, const char *domain)
{
    for (int i = count - 1; i >= 0; i--)
        if (strcmp(opsets[i].domain, domain) == 0)
            return opsets[i].version;
    return 0;
}

int heft_scope_opset(const heft_scope *scope, const char *domain)
{
    const heft_onnx *onnx = scope->importer->onnx;
    const heft_function *function = scope->call ? scope->call->function : NULL;
    int version = function ? version_in(function->opsets, function->opset_count, domain) : 0;
    return version ? version : version_in(onnx->opsets, onnx->opset_count, domain);
}

static const char *function_key(heft_arena *arena, heft_span domain, heft_span name,
                                heft_span overload)
{
    return heft_arena_printf(arena, "%s\n%s\n%s", heft_import_domain(arena, domain),
                             heft_span_string(arena, name), heft_span_string(arena, overload));
}

/* A file may spell out a standard operator for runtimes that lack it. */
static bool is_standard(heft_arena *arena, const heft_pb_Function *source)
{
    return !heft_import_domain(arena, source->domain)[0] && source->overload.size == 0 &&
           heft_op_find("", heft_span_string(arena, source->name));
}

heft_status heft_import_functions(heft_importer *importer, heft_spans sources)
{
    heft_arena *scratch = &importer->scratch;
    for (int i = 0; i < sources.count; i++) {
        heft_function *function = heft_arena_alloc(scratch, 1, sizeof *function);
        if (!function)
            return heft_out_of_memory(importer->error);
        heft_pb_Function *source = &function->source;
        HEFT_TRY(HEFT_DECODE(importer, Function, sources.items[i], source));
        function->size = sources.items[i].size;
        HEFT_TRY(heft_check_limit(importer, source->default_list.count, HEFT_MAX_ATTRIBUTES,
                                  "attributes of a function"));
        HEFT_TRY(heft_import_opsets(importer, source->opset_list, &function->opsets,
                                    &function->opset_count));
        const char *key = function_key(scratch, source->domain, source->name, source->overload);
        if (key && !is_standard(scratch, source))
            heft_table_put_name(&importer->functions, key, function);
    }
    return heft_check_memory(importer);
}

const heft_function *heft_find_function(heft_importer *importer, const heft_pb_Node *source)
{
    if (importer->functions.count == 0)
        return NULL;
    const char *key =
        function_key(&importer->scratch, source->domain, source->op_type, source->overload);
    return key ? heft_table_get_name(&importer->functions, key) : NULL;
}

static heft_status count_inlined(heft_importer *importer, size_t bytes)
{
    size_t most = MOST_INLINED_BYTES + INLINED_BYTES_PER_BYTE * importer->file_size;
    importer->inlined_bytes += bytes;
    if (importer->inlined_bytes <= most)
        return HEFT_OK;
    return heft_fail(importer->error, HEFT_UNSUPPORTED,
                     "functions expand to more than %zu bytes, heft's limit for a file of %zu",
                     most, importer->file_size);
}

heft_status heft_check_call(const heft_scope *scope, const heft_function *function,
                            const heft_node *node)
{
    heft_importer *importer = scope->importer;
    int inputs = function->source.input_list.count;
    int outputs = function->source.output_list.count;
    if (node->input_count > inputs || node->output_count > outputs)
        return heft_malformed(importer,
                              "it has %d inputs and %d outputs; its function has %d and %d",
                              node->input_count, node->output_count, inputs, outputs);
    for (const heft_inlining *call = scope->call; call; call = call->caller->call)
        if (call->function == function)
            return heft_malformed(importer, "the function is recursive, which ONNX does not allow");
    if (importer->inlined_count > MOST_INLINED_NODES)
        return heft_fail(importer->error, HEFT_UNSUPPORTED,
                         "functions expand to more than %d nodes", MOST_INLINED_NODES);
    return count_inlined(importer, function->size);
}

/* Identity, unlike a replacement, lets the sort find a cycle that runs through the call. */
static heft_status return_result(const heft_scope *body, heft_span name, heft_node *node, int index)
{
    heft_value *output = node->outputs[index];
    heft_value *result;
    if (!output)
        return HEFT_OK;
    HEFT_TRY(heft_scope_find(body, name, &result));
    heft_node *copy = heft_node_new(node->graph, NULL, "Identity");
    if (!copy)
        return heft_out_of_memory(body->importer->error);
    copy->name = node->name;
    heft_node_set_input(copy, 0, result);
    heft_node_set_output(copy, 0, output);
    return HEFT_OK;
}

heft_status heft_inline_function(const heft_scope *scope, const heft_function *function,
                                 heft_spans attributes, heft_node *node)
{
    const heft_pb_Function *source = &function->source;
    heft_inlining call = {function, scope, node->name, attributes};
    heft_scope body = heft_scope_make(scope->importer, scope->frame, NULL);
    body.call = &call;
    for (int i = 0; i < source->input_list.count; i++)
        HEFT_TRY(heft_scope_bind(&body, source->input_list.items[i], heft_node_input(node, i)));
    HEFT_TRY(heft_import_nodes(&body, source->node_list));
    for (int i = 0; i < node->output_count; i++)
        HEFT_TRY(return_result(&body, source->output_list.items[i], node, i));
    heft_node_remove(node);
    return heft_check_memory(scope->importer);
}

static heft_status find_attribute(heft_importer *importer, heft_spans list, heft_span name,
                                  heft_pb_Attribute *attribute, bool *found)
{
    *found = false;
    for (int i = 0; i < list.count && !*found; i++) {
        HEFT_TRY(count_inlined(importer, list.items[i].size));
        HEFT_TRY(HEFT_DECODE(importer, Attribute, list.items[i], attribute));
        *found = heft_span_equal(attribute->name, name);
    }
    return HEFT_OK;
}

heft_status heft_follow_reference(const heft_scope **scope, heft_pb_Attribute *attribute)
{
    heft_span name = attribute->ref_attr_name;
    if (name.size == 0)
        return HEFT_OK;
    heft_importer *importer = (*scope)->importer;
    const heft_inlining *call = (*scope)->call;
    if (!call)
        return heft_malformed(importer, "it refers to an attribute of a function, but is in none");

    bool found;
    const heft_scope *caller = call->caller;
    HEFT_TRY(find_attribute(importer, call->attributes, name, attribute, &found));
    if (found)
        HEFT_TRY(heft_follow_reference(&caller, attribute));
    if (found && caller) {
        *scope = caller;
        return HEFT_OK;
    }
    HEFT_TRY(
        find_attribute(importer, call->function->source.default_list, name, attribute, &found));
    if (!found)
        *scope = NULL;
    return HEFT_OK;
}
