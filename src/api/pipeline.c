/* Describing pipelines, and calling the user's functions. */
#include "api/boundary.h"
#include "base/memory/alloc.h"
#include "pipeline/saved.h"
#include "pipeline/transforms/published.h"
#include "session/tensors.h"

heft_status heft_pipeline_create(uint64_t seed, heft_pipeline **pipeline, heft_error *error)
{
    if (!pipeline)
        return heft_null_argument(__func__, error);
    heft_error cause;
    *pipeline = heft_alloc(1, sizeof **pipeline);
    if (!*pipeline)
        return heft_report(heft_out_of_memory(&cause), &cause, error);
    (*pipeline)->seed = seed;
    return HEFT_OK;
}

void heft_pipeline_destroy(heft_pipeline *pipeline)
{
    if (pipeline)
        heft_arena_release(&pipeline->arena);
    heft_free(pipeline);
}

/* ---- Functions ---- */

typedef struct open_request {
    heft_request request;
    heft_cells *results;
} open_request;

static heft_status reply(heft_cells *results, const heft_tensor *tensor, heft_error *error)
{
    if (results->count == HEFT_MAX_COLUMNS)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "a function has at most %d results",
                         HEFT_MAX_COLUMNS);
    if (!heft_type_is(tensor->type, HEFT_TENSORS) || heft_is_on_a_gpu(tensor))
        return heft_fail(error, HEFT_BAD_INPUT, "a column holds numbers or strings, on the host");
    heft_array array;
    HEFT_TRY(heft_tensor_to_array(tensor, NULL, &array, error));
    HEFT_TRY(heft_cell_copy(&results->items[results->count], &array, error));
    results->count++;
    return HEFT_OK;
}

heft_status heft_request_reply(heft_request *request, const heft_tensor *result, heft_error *error)
{
    if (!request || !result)
        return heft_null_argument(__func__, error);
    heft_error cause;
    return heft_report(reply(((open_request *)request)->results, result, &cause), &cause, error);
}

static heft_status call(const heft_routine *routine, const heft_cell *const *inputs, int count,
                        uint64_t seed, heft_cells *results, heft_error *error)
{
    heft_tensor tensors[HEFT_MAX_COLUMNS];
    for (int i = 0; i < count; i++)
        HEFT_TRY(heft_array_to_tensor(&inputs[i]->array, NULL, &tensors[i], error));
    open_request open = {{tensors, (size_t)count, seed}, results};
    heft_error_set(error, HEFT_BAD_INPUT, "it failed");
    return routine->function(routine->user, &open.request, error);
}

heft_status heft_pipeline_define(heft_pipeline *pipeline, const char *name,
                                 heft_pipeline_function *function, void *user, heft_error *error)
{
    if (!pipeline || !name || !function)
        return heft_null_argument(__func__, error);
    heft_error cause;
    heft_routine routine = {name, function, user, call};
    return heft_report(heft_pipeline_add_routine(pipeline, &routine, &cause), &cause, error);
}

/* ---- Sources ---- */

static heft_status add_feed(heft_pipeline *pipeline, heft_feed feed, const char *const *columns,
                            const char *function, heft_error *error)
{
    heft_error cause;
    return heft_report(heft_pipeline_add_feed(pipeline, feed, columns, function, &cause), &cause,
                       error);
}

heft_status heft_pipeline_add_files(heft_pipeline *pipeline, const char *const *paths,
                                    heft_error *error)
{
    if (!pipeline || !paths)
        return heft_null_argument(__func__, error);
    return add_feed(pipeline, (heft_feed){HEFT_FROM_FILES, .paths = paths},
                    (const char *const[]){"file", "image", NULL}, NULL, error);
}

heft_status heft_pipeline_add_tensor(heft_pipeline *pipeline, const char *column,
                                     const heft_tensor *tensor, heft_error *error)
{
    if (!pipeline || !column || !tensor)
        return heft_null_argument(__func__, error);
    heft_error cause;
    heft_feed feed = {HEFT_FROM_TENSOR};
    heft_status status = heft_tensor_to_array(tensor, &pipeline->arena, &feed.tensor, &cause);
    if (status == HEFT_OK && (heft_is_on_a_gpu(tensor) || tensor->type == HEFT_MAP))
        status = heft_fail(&cause, HEFT_BAD_INPUT, "expected a tensor or a sequence, on the host");
    if (status != HEFT_OK)
        return heft_report(heft_within(&cause, status, "column '%s'", column), &cause, error);
    return add_feed(pipeline, feed, (const char *const[]){column, NULL}, NULL, error);
}

heft_status heft_pipeline_add_npy(heft_pipeline *pipeline, const char *column, const char *path,
                                  heft_error *error)
{
    if (!pipeline || !column || !path)
        return heft_null_argument(__func__, error);
    heft_feed feed = {HEFT_FROM_NPY, .paths = (const char *const[]){path, NULL}};
    return add_feed(pipeline, feed, (const char *const[]){column, NULL}, NULL, error);
}

heft_status heft_pipeline_add_source(heft_pipeline *pipeline, const char *const *columns,
                                     const char *function, heft_error *error)
{
    if (!pipeline || !columns || !function)
        return heft_null_argument(__func__, error);
    return add_feed(pipeline, (heft_feed){HEFT_FROM_ROUTINE}, columns, function, error);
}

/* ---- Stages ---- */

heft_status heft_pipeline_map(heft_pipeline *pipeline, const char *steps, const char *const *inputs,
                              const char *const *outputs, int32_t workers, heft_offload offload,
                              heft_error *error)
{
    if (!pipeline || !steps)
        return heft_null_argument(__func__, error);
    heft_error cause;
    heft_phase map = {HEFT_MAPPING, workers, .offload = offload};
    return heft_report(heft_pipeline_add_phase(pipeline, map, steps, inputs, outputs, &cause),
                       &cause, error);
}

heft_status heft_pipeline_map_published(heft_pipeline *pipeline, const char *path,
                                        const char *const *inputs, const char *const *outputs,
                                        int32_t workers, heft_offload offload, heft_error *error)
{
    if (!pipeline || !path)
        return heft_null_argument(__func__, error);
    heft_error cause;
    const char *steps;
    heft_status status = heft_read_published_steps(path, &pipeline->arena, &steps, &cause);
    if (status != HEFT_OK)
        return heft_report(status, &cause, error);
    return heft_pipeline_map(pipeline, steps, inputs, outputs, workers, offload, error);
}

heft_status heft_pipeline_filter(heft_pipeline *pipeline, const char *function,
                                 const char *const *inputs, heft_error *error)
{
    if (!pipeline || !function)
        return heft_null_argument(__func__, error);
    heft_error cause;
    heft_phase filter = {HEFT_FILTERING};
    return heft_report(heft_pipeline_add_phase(pipeline, filter, function, inputs, NULL, &cause),
                       &cause, error);
}

static heft_status add_sized(const char *caller, heft_pipeline *pipeline, heft_phase phase,
                             heft_error *error)
{
    if (!pipeline)
        return heft_null_argument(caller, error);
    heft_error cause;
    return heft_report(heft_pipeline_add_phase(pipeline, phase, NULL, NULL, NULL, &cause), &cause,
                       error);
}

heft_status heft_pipeline_shuffle(heft_pipeline *pipeline, int64_t size, heft_error *error)
{
    return add_sized(__func__, pipeline, (heft_phase){HEFT_SHUFFLING, size}, error);
}

heft_status heft_pipeline_repeat(heft_pipeline *pipeline, int64_t count, heft_error *error)
{
    return add_sized(__func__, pipeline, (heft_phase){HEFT_REPEATING, count}, error);
}

heft_status heft_pipeline_batch(heft_pipeline *pipeline, int64_t size, int drop_remainder,
                                const double *pad, heft_error *error)
{
    heft_phase batch = {HEFT_BATCHING, size, .drops_remainder = drop_remainder, .pads = pad,
                        .pad = pad ? *pad : 0};
    return add_sized(__func__, pipeline, batch, error);
}

heft_status heft_pipeline_prefetch(heft_pipeline *pipeline, int64_t depth, heft_error *error)
{
    return add_sized(__func__, pipeline, (heft_phase){HEFT_PREFETCHING, depth}, error);
}

static heft_status load(heft_pipeline *pipeline, const char *path, heft_error *error)
{
    json_t *root;
    HEFT_TRY(heft_json_read(path, &root, error));
    heft_status status = heft_pipeline_from_json(pipeline, root, error);
    json_decref(root);
    return status == HEFT_OK ? status : heft_within(error, status, "%s", path);
}

heft_status heft_pipeline_load(heft_pipeline *pipeline, const char *path, heft_error *error)
{
    if (!pipeline || !path)
        return heft_null_argument(__func__, error);
    heft_error cause;
    return heft_report(load(pipeline, path, &cause), &cause, error);
}
