#include <string.h>

#include "base/numbers/text.h"
#include "base/phrase.h"
#include "pipeline/saved.h"

typedef struct loader {
    heft_pipeline *pipeline;
    heft_arena arena;
    json_error_t complaint;
    heft_error *error;
} loader;

static heft_status complain(const loader *self)
{
    return heft_fail(self->error, HEFT_BAD_INPUT, "%s", self->complaint.text);
}

/* NULL for a list that is absent. */
static heft_status read_texts(loader *self, const json_t *list, const char *const **texts)
{
    const char **items = heft_arena_alloc(&self->arena, json_array_size(list) + 1, sizeof *items);
    if (!items)
        return heft_out_of_memory(self->error);
    bool sound = !list || json_is_array(list);
    for (size_t i = 0; i < json_array_size(list); i++) {
        items[i] = json_string_value(json_array_get(list, i));
        sound = sound && items[i];
    }
    *texts = list ? items : NULL;
    return sound ? HEFT_OK : heft_fail(self->error, HEFT_BAD_INPUT, "expected a list of strings");
}

static heft_status load_feed(loader *self, json_t *object)
{
    json_t *files = NULL;
    json_t *given = NULL;
    const char *paths[2] = {NULL};
    const char *columns[3] = {"file", "image"};
    if (json_unpack_ex(object, &self->complaint, JSON_STRICT, "{s?o s?o s?s s?s}", "files", &files,
                       "given", &given, "npy", &paths[0], "column", &columns[0]) != 0)
        return complain(self);
    if (!files && !paths[0])
        return heft_fail(self->error, HEFT_BAD_ARGUMENT,
                         "its samples came from memory, so it must be given a source");
    heft_feed feed = {files ? HEFT_FROM_FILES : HEFT_FROM_NPY, .paths = paths};
    if (files)
        HEFT_TRY(read_texts(self, files, &feed.paths));
    else
        columns[1] = NULL;
    return heft_pipeline_add_feed(self->pipeline, feed, columns, NULL, self->error);
}

static heft_status load_map(loader *self, json_t *object)
{
    heft_phase map = {HEFT_MAPPING};
    const char *stage;
    json_t *lists[3] = {NULL};
    json_t *offload = NULL;
    json_int_t workers = 0;
    if (json_unpack_ex(object, &self->complaint, JSON_STRICT, "{ss so s?o s?o s?I s?o}", "stage",
                       &stage, "steps", &lists[0], "inputs", &lists[1], "outputs", &lists[2],
                       "workers", &workers, "offload", &offload) != 0)
        return complain(self);
    if (offload && !json_is_null(offload) && !json_is_boolean(offload))
        return heft_fail(self->error, HEFT_BAD_INPUT, "offload must be true, false or null");
    if (json_is_boolean(offload))
        map.offload = json_is_true(offload) ? HEFT_OFFLOAD_ON : HEFT_OFFLOAD_OFF;
    map.size = workers;

    const char *const *texts[3];
    for (int i = 0; i < 3; i++)
        HEFT_TRY(read_texts(self, lists[i], &texts[i]));
    heft_phrase steps = {&self->arena};
    for (int i = 0; texts[0][i]; i++)
        heft_phrase_add(&steps, "%s%s", i ? ", " : "", texts[0][i]);
    if (!heft_phrase_text(&steps))
        return heft_out_of_memory(self->error);
    bool renames = !json_equal(lists[1], lists[2]);
    return heft_pipeline_add_phase(self->pipeline, map, heft_phrase_text(&steps), texts[1],
                                   renames ? texts[2] : NULL, self->error);
}

static heft_status load_filter(loader *self, json_t *object)
{
    const char *stage, *function;
    json_t *list = NULL;
    if (json_unpack_ex(object, &self->complaint, JSON_STRICT, "{ss ss s?o}", "stage", &stage,
                       "function", &function, "inputs", &list) != 0)
        return complain(self);
    const char *const *inputs;
    HEFT_TRY(read_texts(self, list, &inputs));
    return heft_pipeline_add_phase(self->pipeline, (heft_phase){HEFT_FILTERING}, function, inputs,
                                   NULL, self->error);
}

static heft_status read_pad(const json_t *pad, heft_phase *batch, heft_error *error)
{
    const char *text = json_string_value(pad);
    batch->pads = pad && !json_is_null(pad);
    batch->pad = json_number_value(pad);
    if (!batch->pads || json_is_number(pad) ||
        (text && heft_scan_real(&text, &batch->pad) && !*text))
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_INPUT, "pad must be a number or null");
}

static heft_status load_sized(loader *self, json_t *object, heft_phase_kind kind)
{
    const char *stage;
    json_int_t size;
    int drops_remainder = 0;
    json_t *pad = NULL;
    const char *format = kind == HEFT_BATCHING ? "{ss sI s?b s?o}" : "{ss sI}";
    if (json_unpack_ex(object, &self->complaint, JSON_STRICT, format, "stage", &stage, "size",
                       &size, "drop_remainder", &drops_remainder, "pad", &pad) != 0)
        return complain(self);
    heft_phase phase = {kind, size, .drops_remainder = drops_remainder};
    HEFT_TRY(read_pad(pad, &phase, self->error));
    return heft_pipeline_add_phase(self->pipeline, phase, NULL, NULL, NULL, self->error);
}

static heft_status load_phase(loader *self, json_t *object)
{
    const char *name;
    if (json_unpack_ex(object, &self->complaint, 0, "{ss}", "stage", &name) != 0)
        return complain(self);
    heft_phase_kind kind = HEFT_MAPPING;
    while (kind < HEFT_PHASE_KINDS && strcmp(heft_phase_names[kind], name) != 0)
        kind++;
    if (kind == HEFT_PHASE_KINDS)
        return heft_fail(self->error, HEFT_BAD_INPUT, "'%s' is no kind of stage", name);
    if (kind == HEFT_MAPPING)
        return load_map(self, object);
    return kind == HEFT_FILTERING ? load_filter(self, object) : load_sized(self, object, kind);
}

static heft_status load_each(loader *self, const json_t *list, const char *what,
                             heft_status (*load_one)(loader *, json_t *))
{
    if (list && !json_is_array(list))
        return heft_fail(self->error, HEFT_BAD_INPUT, "expected a list with each %s", what);
    for (size_t i = 0; i < json_array_size(list); i++) {
        heft_status status = load_one(self, json_array_get(list, i));
        if (status != HEFT_OK)
            return heft_within(self->error, status, "%s %zu", what, i + 1);
    }
    return HEFT_OK;
}

static heft_status load(loader *self, json_t *root)
{
    const char *format = json_string_value(json_object_get(root, "format"));
    if (!format || strcmp(format, "heft pipeline") != 0)
        return heft_fail(self->error, HEFT_BAD_INPUT, "it is not a saved pipeline");
    if (!json_is_integer(json_object_get(root, "version")))
        return heft_fail(self->error, HEFT_BAD_INPUT, "its version is missing, or not an integer");
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (version != HEFT_PIPELINE_VERSION)
        return heft_fail(self->error, HEFT_UNSUPPORTED,
                         "its version is %lld, and this heft reads version %d", version,
                         HEFT_PIPELINE_VERSION);
    json_int_t seed = 0;
    json_t *source = NULL;
    json_t *stages;
    if (json_unpack_ex(root, &self->complaint, JSON_STRICT, "{ss sI s?I s?o so}", "format", &format,
                       "version", &version, "seed", &seed, "source", &source, "stages",
                       &stages) != 0)
        return complain(self);
    self->pipeline->seed = (uint64_t)seed;
    if (self->pipeline->feed_count == 0)
        HEFT_TRY(load_each(self, source, "source", load_feed));
    return load_each(self, stages, "stage", load_phase);
}

heft_status heft_pipeline_from_json(heft_pipeline *pipeline, json_t *root, heft_error *error)
{
    heft_pipeline before = *pipeline;
    loader self = {pipeline, .error = error};
    heft_status status = load(&self, root);
    heft_arena_release(&self.arena);
    return heft_pipeline_settle(pipeline, &before, status);
}
