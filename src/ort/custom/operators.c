#include "ort/custom/operators.h"

#include <dlfcn.h>
#include <string.h>

#include "ort/custom/exceptions.h"
#include "ort/custom/kernel.h"
#include "ort/session_options.h"

/* ---- Domains and libraries ---- */

struct OrtCustomOpDomain {
    char *name;
    const OrtCustomOp **ops;
    size_t count;
};

OrtStatus *heft_ort_CreateCustomOpDomain(const char *name, OrtCustomOpDomain **domain)
{
    *domain = heft_alloc(1, sizeof **domain);
    OrtStatus *status =
        *domain ? heft_ort_set_text(&(*domain)->name, name) : heft_ort_out_of_memory();
    if (status)
        heft_free(*domain);
    return status;
}

OrtStatus *heft_ort_CustomOpDomain_Add(OrtCustomOpDomain *domain, const OrtCustomOp *op)
{
    const OrtCustomOp **ops =
        heft_realloc((void *)domain->ops, domain->count + 1, sizeof(OrtCustomOp *));
    if (!ops)
        return heft_ort_out_of_memory();
    domain->ops = ops;
    ops[domain->count++] = op;
    return NULL;
}

void heft_ort_ReleaseCustomOpDomain(OrtCustomOpDomain *domain)
{
    if (!domain)
        return;
    heft_free(domain->name);
    heft_free((void *)domain->ops);
    heft_free(domain);
}

typedef struct registering {
    RegisterCustomOpsFn function;
    OrtSessionOptions *options;
} registering;

static OrtStatus *call_registrar(void *argument)
{
    const registering *self = argument;
    return self->function(self->options, &heft_ort_api_base);
}

static OrtStatus *register_from(void *library, const char *function, OrtSessionOptions *options)
{
    registering self = {(RegisterCustomOpsFn)dlsym(library, function), options};
    if (!self.function)
        return heft_ort_fail(ORT_FAIL, "cannot find the function %s: %s", function, dlerror());
    return heft_ort_guard(call_registrar, &self);
}

OrtStatus *heft_ort_RegisterCustomOpsUsingFunction(OrtSessionOptions *options, const char *name)
{
    return register_from(RTLD_DEFAULT, name, options);
}

OrtStatus *heft_ort_RegisterCustomOpsLibrary(OrtSessionOptions *options, const char *path,
                                             void **library)
{
    *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!*library)
        return heft_ort_fail(ORT_FAIL, "cannot load the custom operators: %s", dlerror());
    return register_from(*library, "RegisterCustomOps", options);
}

/* It is never unloaded, since its operators last as long as any session that has them. */
OrtStatus *heft_ort_RegisterCustomOpsLibrary_V2(OrtSessionOptions *options, const char *path)
{
    void *library;
    return heft_ort_RegisterCustomOpsLibrary(options, path, &library);
}

/* ---- Choosing among the operators of one name, which differ in types or versions ---- */

typedef struct overload {
    const OrtCustomOp *op;
    const OrtLogger *logger;
    struct overload *next;
} overload;

struct heft_ort_operators {
    heft_arena arena;
    OrtLogger logger;
    heft_custom_op *definitions; /* each `user` is an overload */
    int count;
};

static OrtCustomOpInputOutputCharacteristic input_kind(const OrtCustomOp *op, size_t index)
{
    const size_t count = op->GetInputTypeCount(op);
    if (op->version < 8 || count == 0 || !op->GetInputCharacteristic)
        return INPUT_OUTPUT_REQUIRED;
    return op->GetInputCharacteristic(op, index < count ? index : count - 1);
}

OrtCustomOpInputOutputCharacteristic heft_ort_output_kind(const OrtCustomOp *op, size_t index)
{
    const size_t count = op->GetOutputTypeCount(op);
    if (op->version < 8 || count == 0 || !op->GetOutputCharacteristic)
        return INPUT_OUTPUT_REQUIRED;
    return op->GetOutputCharacteristic(op, index < count ? index : count - 1);
}

/* HEFT_NO_TYPE for any. */
static heft_type input_type(const OrtCustomOp *op, int index)
{
    const int64_t last = (int64_t)op->GetInputTypeCount(op) - 1;
    return heft_type_from_onnx(op->GetInputType(op, (size_t)heft_min(index, last)));
}

static heft_status check_inputs(const OrtCustomOp *op, const heft_node *node, heft_error *error)
{
    const int declared = (int)op->GetInputTypeCount(op);
    for (int i = 0; i < heft_max(declared, node->input_count); i++) {
        const heft_value *input = heft_node_input(node, i);
        const OrtCustomOpInputOutputCharacteristic kind = input_kind(op, (size_t)i);
        if (input && i >= declared && kind != INPUT_OUTPUT_VARIADIC)
            return heft_fail(error, HEFT_BAD_MODEL, "the operator takes %d inputs", declared);
        if (!input && i < declared && kind == INPUT_OUTPUT_REQUIRED)
            return heft_fail(error, HEFT_BAD_MODEL, "input %d is required", i);
        if (input && input_type(op, i) != HEFT_NO_TYPE && input_type(op, i) != input->type)
            return heft_fail(error, HEFT_UNSUPPORTED, "input %d has type %s; expected %s", i,
                             heft_type_name(input->type), heft_type_name(input_type(op, i)));
    }
    return HEFT_OK;
}

static heft_status check_fit(const OrtCustomOp *op, const heft_node *node, heft_error *error)
{
    const bool has_versions = op->version >= 17 && op->GetStartVersion && op->GetEndVersion;
    if (has_versions &&
        (node->opset < op->GetStartVersion(op) || node->opset > op->GetEndVersion(op)))
        return heft_fail(error, HEFT_UNSUPPORTED, "the operator has no version %d", node->opset);
    const size_t declared = op->GetOutputTypeCount(op);
    if ((size_t)node->output_count > declared &&
        heft_ort_output_kind(op, declared) != INPUT_OUTPUT_VARIADIC)
        return heft_fail(error, HEFT_BAD_MODEL, "the operator has %zu outputs", declared);
    return check_inputs(op, node, error);
}

/* ---- Kernels ---- */

/* The operator's, or else the file's, or else that of its first input that may have any. */
static heft_type output_type(const OrtCustomOp *op, const heft_node *node, int index)
{
    const int64_t last = (int64_t)op->GetOutputTypeCount(op) - 1;
    heft_type type = heft_type_from_onnx(op->GetOutputType(op, (size_t)heft_min(index, last)));
    if (type == HEFT_NO_TYPE && node->outputs[index])
        type = node->outputs[index]->type;
    for (int i = 0; type == HEFT_NO_TYPE && i < node->input_count; i++)
        if (node->inputs[i] && input_type(op, i) == HEFT_NO_TYPE)
            type = node->inputs[i]->type;
    return type;
}

static OrtStatus *call_creator(void *argument)
{
    heft_ort_kernel *kernel = argument;
    const OrtCustomOp *op = kernel->op;
    if (op->version >= 16 && op->CreateKernelV2)
        return op->CreateKernelV2(op, &heft_ort_api, kernel->info, &kernel->own);
    kernel->own = op->CreateKernel(op, &heft_ort_api, kernel->info);
    return NULL;
}

static void release_kernel(heft_ort_kernel *kernel)
{
    heft_ort_ReleaseKernelInfo(kernel->info);
    heft_free(kernel);
}

static heft_status create(void *user, const heft_node *node, void **state, heft_error *error)
{
    const overload *chosen = user;
    heft_status status;
    while ((status = check_fit(chosen->op, node, error)) != HEFT_OK && chosen->next)
        chosen = chosen->next;
    HEFT_TRY(status);
    heft_ort_kernel *kernel = *state = heft_alloc(1, sizeof *kernel);
    if (!kernel)
        return heft_out_of_memory(error);
    kernel->op = chosen->op;
    status = heft_ort_describe_node(node, chosen->logger, &kernel->info, error);
    if (status == HEFT_OK) {
        for (int i = 0; i < node->output_count; i++)
            kernel->info->outputs[i].type = output_type(kernel->op, node, i);
        status = heft_ort_check(heft_ort_guard(call_creator, kernel), error);
        kernel->info->original = NULL;
    }
    if (status != HEFT_OK)
        release_kernel(kernel);
    return status;
}

static void destroy(void *user, void *state)
{
    (void)user;
    heft_ort_kernel *kernel = state;
    kernel->op->KernelDestroy(kernel->own);
    release_kernel(kernel);
}

static heft_status set_types(void *state, const heft_node *node, heft_error *error)
{
    (void)error;
    const OrtKernelInfo *info = ((const heft_ort_kernel *)state)->info;
    for (int i = 0; i < info->node.output_count; i++)
        heft_set_output_type(node, i, info->outputs[i].type);
    return HEFT_OK;
}

/* ---- Gathering ---- */

/* Each node is checked against its own operator, when its kernel is made. */
enum {
    MOST_OPERANDS = 1 << 16
};

static bool is_for_the_host(const OrtCustomOp *op)
{
    const char *provider = op->GetExecutionProviderType ? op->GetExecutionProviderType(op) : NULL;
    return !provider || !provider[0] || strcmp(provider, heft_ort_provider_of("cpu")) == 0;
}

/* The arena remembers a failure. */
static void add_overload(heft_ort_operators *self, const char *domain, const OrtCustomOp *op)
{
    const char *name = op->GetName(op);
    overload *added =
        heft_arena_copy(&self->arena, &(overload){op, &self->logger}, 1, sizeof *added);
    for (int i = 0; i < self->count; i++) {
        const heft_custom_op *earlier = &self->definitions[i];
        if (strcmp(earlier->name, name) != 0 || strcmp(earlier->domain, domain) != 0)
            continue;
        overload *last = earlier->user;
        while (last->next)
            last = last->next;
        last->next = added;
        return;
    }
    heft_custom_op *list =
        heft_arena_grow(&self->arena, self->definitions, (size_t)self->count, sizeof *list);
    if (!added || !list)
        return;
    self->definitions = list;
    list[self->count++] = (heft_custom_op){
        .domain = domain,
        .name = name,
        .inputs = {0, MOST_OPERANDS},
        .outputs = {0, MOST_OPERANDS},
        .user = added,
        .create = create,
        .destroy = destroy,
        .types = set_types,
        .compute = heft_ort_compute,
    };
}

static void add_domain(heft_ort_operators *self, const OrtCustomOpDomain *domain)
{
    for (size_t i = 0; i < domain->count; i++) {
        const OrtCustomOp *op = domain->ops[i];
        if (!is_for_the_host(op))
            continue;
        if (heft_may_be_custom(domain->name, op->GetName(op))) {
            add_overload(self, domain->name, op);
            continue;
        }
        heft_error warning;
        heft_error_set(&warning, HEFT_UNSUPPORTED,
                       "the custom operator '%s' is not used, since heft keeps that name in "
                       "domain '%s' for itself",
                       op->GetName(op), domain->name);
        heft_ort_log_warning(&self->logger, warning.message);
    }
}

heft_status heft_ort_gather_operators(const heft_ort_opening *opening,
                                      heft_ort_operators **operators, heft_model_source *source,
                                      heft_error *error)
{
    const OrtSessionOptions *session = opening->session;
    if (session->domain_count == 0)
        return HEFT_OK;
    heft_ort_operators *self = *operators = heft_alloc(1, sizeof *self);
    if (!self)
        return heft_out_of_memory(error);
    self->logger = heft_ort_session_logger(opening->env, session);
    for (size_t i = 0; i < session->domain_count; i++)
        add_domain(self, session->domains[i]);
    source->custom_ops = self->definitions;
    source->custom_op_count = self->count;
    return self->arena.failed ? heft_out_of_memory(error) : HEFT_OK;
}

void heft_ort_release_operators(void *operators)
{
    if (operators)
        heft_arena_release(&((heft_ort_operators *)operators)->arena);
    heft_free(operators);
}
