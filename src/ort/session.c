/* Opening sessions, and what they say of their models. */
#include "ort/session.h"

#include "ort/memory.h"
#include "ort/session_options.h"
#include "ort/type_info.h"

/* ---- Opening and closing ---- */

static void release_attachment(void *arena)
{
    heft_arena_release(arena);
}

static heft_status open_model(OrtSession *session, heft_ort_opening *opening,
                              heft_ort_source source, heft_error *error)
{
    HEFT_TRY(heft_options_create(&opening->options, error));
    session->logger = heft_ort_session_logger(opening->env, opening->session);
    heft_options_set_log(opening->options, heft_ort_log_warning, &session->logger);
    HEFT_TRY(heft_ort_translate(opening, error));
    HEFT_TRY(heft_ort_open(opening, source, &session->model, error));
    heft_model_pack_ahead(session->model);
    for (size_t i = 0; i < heft_input_count(session->model); i++)
        session->plain_input_count += !session->model->onnx.defaults[i];
    const heft_context_pool_config config = {.attachment_bytes = sizeof(heft_arena),
                                             .release_attachment = release_attachment};
    return heft_context_pool_create(session->model, &config, &session->pool, error);
}

static OrtStatus *create(const OrtEnv *env, heft_ort_source source,
                         const OrtSessionOptions *options, OrtSession **made)
{
    static const OrtSessionOptions usual = {.logger.severity = -1};
    OrtSession *session = heft_alloc(1, sizeof *session);
    *made = NULL;
    if (!session)
        return heft_ort_out_of_memory();
    session->references = 1;
    heft_ort_opening opening = {.session = options ? options : &usual, .env = env};
    heft_error error;
    const heft_status status = open_model(session, &opening, source, &error);
    session->profile = opening.profile;
    heft_options_destroy(opening.options);
    if (status == HEFT_OK)
        *made = session;
    else
        heft_ort_ReleaseSession(session);
    return heft_ort_status(status, &error);
}

OrtStatus *heft_ort_CreateSession(const OrtEnv *env, const char *path,
                                  const OrtSessionOptions *options, OrtSession **session)
{
    return create(env, (heft_ort_source){.path = path}, options, session);
}

OrtStatus *heft_ort_CreateSessionFromArray(const OrtEnv *env, const void *bytes, size_t size,
                                           const OrtSessionOptions *options, OrtSession **session)
{
    return create(env, (heft_ort_source){NULL, bytes, size, .copies_bytes = true}, options,
                  session);
}

OrtStatus *heft_ort_CreateSessionWithPrepackedWeightsContainer(
    const OrtEnv *env, const char *path, const OrtSessionOptions *options,
    OrtPrepackedWeightsContainer *container, OrtSession **session)
{
    (void)container;
    return heft_ort_CreateSession(env, path, options, session);
}

OrtStatus *heft_ort_CreateSessionFromArrayWithPrepackedWeightsContainer(
    const OrtEnv *env, const void *bytes, size_t size, const OrtSessionOptions *options,
    OrtPrepackedWeightsContainer *container, OrtSession **session)
{
    (void)container;
    return heft_ort_CreateSessionFromArray(env, bytes, size, options, session);
}

void heft_ort_ReleaseSession(OrtSession *session)
{
    if (!session || atomic_fetch_sub_explicit(&session->references, 1, memory_order_acq_rel) > 1)
        return;
    heft_context_pool_destroy(session->pool);
    heft_model_close(session->model);
    heft_ort_profile_release(session->profile);
    heft_free(session);
}

/* ---- Inputs, those of them that have defaults, and outputs ---- */

typedef struct ports {
    const heft_port *items;
    size_t count;
    const char *name;
} ports;

static ports inputs_of(const OrtSession *session)
{
    return (ports){session->model->onnx.inputs, session->plain_input_count, "inputs"};
}

static ports defaults_of(const OrtSession *session)
{
    const size_t first = session->plain_input_count;
    return (ports){session->model->onnx.inputs + first, heft_input_count(session->model) - first,
                   "overridable initializers"};
}

static ports outputs_of(const OrtSession *session)
{
    return (ports){session->model->onnx.outputs, heft_output_count(session->model), "outputs"};
}

static OrtStatus *name_at(ports list, size_t index, OrtAllocator *allocator, char **name)
{
    HEFT_ORT_TRY(heft_ort_check_index(index, list.count, list.name));
    return heft_ort_hand_over(allocator, list.items[index].name, name);
}

static OrtStatus *type_at(ports list, size_t index, OrtTypeInfo **info)
{
    HEFT_ORT_TRY(heft_ort_check_index(index, list.count, list.name));
    return heft_ort_describe_port(&list.items[index], info);
}

static OrtStatus *list_memory(ports list, const OrtMemoryInfo **memory, size_t count)
{
    if (count != list.count)
        return heft_ort_fail(ORT_INVALID_ARGUMENT, "there are %zu %s, and not %zu", list.count,
                             list.name, count);
    for (size_t i = 0; i < count; i++)
        memory[i] = &heft_ort_host_memory;
    return NULL;
}

OrtStatus *heft_ort_SessionGetInputCount(const OrtSession *session, size_t *count)
{
    *count = inputs_of(session).count;
    return NULL;
}

OrtStatus *heft_ort_SessionGetOverridableInitializerCount(const OrtSession *session, size_t *count)
{
    *count = defaults_of(session).count;
    return NULL;
}

OrtStatus *heft_ort_SessionGetOutputCount(const OrtSession *session, size_t *count)
{
    *count = outputs_of(session).count;
    return NULL;
}

OrtStatus *heft_ort_SessionGetInputName(const OrtSession *session, size_t index,
                                        OrtAllocator *allocator, char **name)
{
    return name_at(inputs_of(session), index, allocator, name);
}

OrtStatus *heft_ort_SessionGetOverridableInitializerName(const OrtSession *session, size_t index,
                                                         OrtAllocator *allocator, char **name)
{
    return name_at(defaults_of(session), index, allocator, name);
}

OrtStatus *heft_ort_SessionGetOutputName(const OrtSession *session, size_t index,
                                         OrtAllocator *allocator, char **name)
{
    return name_at(outputs_of(session), index, allocator, name);
}

OrtStatus *heft_ort_SessionGetInputTypeInfo(const OrtSession *session, size_t index,
                                            OrtTypeInfo **info)
{
    return type_at(inputs_of(session), index, info);
}

OrtStatus *heft_ort_SessionGetOverridableInitializerTypeInfo(const OrtSession *session,
                                                             size_t index, OrtTypeInfo **info)
{
    return type_at(defaults_of(session), index, info);
}

OrtStatus *heft_ort_SessionGetOutputTypeInfo(const OrtSession *session, size_t index,
                                             OrtTypeInfo **info)
{
    const ports outputs = outputs_of(session);
    HEFT_ORT_TRY(heft_ort_check_index(index, outputs.count, outputs.name));
    heft_port port = outputs.items[index];
    port.type = heft_model_result(session->model, index)->type; /* which the file may leave out */
    return heft_ort_describe_port(&port, info);
}

OrtStatus *heft_ort_SessionGetMemoryInfoForInputs(const OrtSession *session,
                                                  const OrtMemoryInfo **memory, size_t count)
{
    return list_memory(inputs_of(session), memory, count);
}

OrtStatus *heft_ort_SessionGetMemoryInfoForOutputs(const OrtSession *session,
                                                   const OrtMemoryInfo **memory, size_t count)
{
    return list_memory(outputs_of(session), memory, count);
}

/* ---- Profiles ---- */

OrtStatus *heft_ort_SessionEndProfiling(OrtSession *session, OrtAllocator *allocator, char **path)
{
    const char *name;
    heft_error error;
    if (session->profile)
        heft_context_pool_stop_tracing(session->pool);
    HEFT_ORT_TRY(heft_ort_status(heft_ort_profile_end(session->profile, &name, &error), &error));
    return heft_ort_hand_over(allocator, name, path);
}

OrtStatus *heft_ort_SessionGetProfilingStartTimeNs(const OrtSession *session, uint64_t *start)
{
    *start = heft_ort_profile_start_ns(session->profile);
    return NULL;
}
