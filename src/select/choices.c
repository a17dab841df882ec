#include "select/choices.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <string.h>

/* ---- Writing ---- */

/* Takes over both, and gives the object back. NULL if either was, or if memory runs out. */
static json_t *with(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* Leaves out a text that is NULL. */
static json_t *with_text(json_t *object, const char *key, const char *text)
{
    return text ? with(object, key, heft_json_text(text)) : object;
}

static json_t *write_time(double us)
{
    return json_integer(llround(1000 * us));
}

static json_t *write_id(const heft_step_id *id)
{
    assert(id->site || (id->node && id->op && id->device));
    json_t *json = with_text(json_object(), "site", id->site);
    json = with_text(json, "node", id->node);
    json = with_text(json, "op", id->op);
    return with_text(json, "device", id->device);
}

static json_t *write_step(const heft_step_choice *step)
{
    json_t *json = with_text(write_id(&step->id), "engine", step->engine);
    json = with_text(json, "engine_version", step->engine_version);
    json = with_text(json, "kernel", step->kernel);
    if (step->id.site)
        json = with(json, "kernel_version", json_integer(step->kernel_version));
    json = with_text(json, "tuning", step->tuning);
    json = with_text(json, "precision", step->precision);
    return step->id.node ? with(json, "nanoseconds", write_time(step->us)) : json;
}

json_t *heft_choices_to_json(const heft_plan_choices *choices, json_t *object)
{
    object = with_text(object, "executor", heft_executor_name(choices->executor));
    object = with_text(object, "placement", choices->placement ? choices->placement : "");
    json_t *steps = json_array();
    for (int i = 0; i < choices->step_count; i++)
        steps = heft_json_append(steps, write_step(&choices->steps[i]));
    object = with(object, "steps", steps);

    if (choices->unfused_count > 0) {
        json_t *unfused = json_array();
        for (int i = 0; i < choices->unfused_count; i++)
            unfused = heft_json_append(unfused, write_id(&choices->unfused[i]));
        object = with(object, "unfused", unfused);
    }
    if (choices->time_count > 0) {
        json_t *times = json_array();
        for (int i = 0; i < choices->time_count; i++)
            times = heft_json_append(times, write_time(choices->times_us[i]));
        object = with(object, "step_nanoseconds", times);
    }
    return object;
}

const char *heft_choices_format(const heft_plan_choices *choices, heft_arena *arena)
{
    json_t *json = heft_choices_to_json(choices, json_object());
    size_t length = json ? json_dumpb(json, NULL, 0, JSON_COMPACT) : 0;
    char *text = length > 0 ? heft_arena_alloc(arena, length + 1, 1) : NULL;
    if (text && json_dumpb(json, text, length, JSON_COMPACT) != length)
        text = NULL;
    json_decref(json);
    return text;
}

void heft_choices_add_step(heft_plan_choices *choices, const heft_step_choice *step,
                           heft_arena *arena)
{
    heft_step_choice *steps =
        heft_arena_grow(arena, choices->steps, (size_t)choices->step_count, sizeof *steps);
    if (!steps)
        return;
    choices->steps = steps;
    steps[choices->step_count++] = *step;
}

void heft_choices_add_unfused(heft_plan_choices *choices, heft_step_id id, heft_arena *arena)
{
    heft_step_id *unfused =
        heft_arena_grow(arena, choices->unfused, (size_t)choices->unfused_count, sizeof *unfused);
    if (!unfused)
        return;
    choices->unfused = unfused;
    unfused[choices->unfused_count++] = id;
}

/* ---- Reading ---- */

/* NULL if there is no such string, or if the arena runs out. */
static const char *read_text(const json_t *object, const char *key, heft_arena *arena)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? heft_arena_string(arena, text, strlen(text)) : NULL;
}

static bool read_time(const json_t *json, double *us)
{
    const json_int_t longest = (json_int_t)1 << 50;
    json_int_t nanoseconds = json_integer_value(json);
    *us = (double)nanoseconds / 1000;
    return json_is_integer(json) && nanoseconds >= 0 && nanoseconds <= longest;
}

static bool read_id(const json_t *json, heft_arena *arena, heft_step_id *id)
{
    id->site = read_text(json, "site", arena);
    id->node = read_text(json, "node", arena);
    id->op = read_text(json, "op", arena);
    id->device = read_text(json, "device", arena);
    return id->node ? id->op && id->device : id->site != NULL;
}

static bool read_step(const json_t *json, heft_arena *arena, heft_step_choice *step)
{
    step->engine = read_text(json, "engine", arena);
    step->engine_version = read_text(json, "engine_version", arena);
    step->kernel = read_text(json, "kernel", arena);
    step->tuning = read_text(json, "tuning", arena);
    step->precision = read_text(json, "precision", arena);
    if (!read_id(json, arena, &step->id) || !step->engine || !step->kernel || !step->tuning)
        return false;
    if (step->id.node && !read_time(json_object_get(json, "nanoseconds"), &step->us))
        return false;
    if (!step->id.site)
        return true;
    const json_t *version = json_object_get(json, "kernel_version");
    json_int_t number = json_integer_value(version);
    if (!step->engine_version || !json_is_integer(version) || number < 0 || number > INT_MAX)
        return false;
    step->kernel_version = (int)number;
    return true;
}

/* Gives the part that is malformed, or NULL. The result means nothing if the arena runs out. */
static const char *read_choices(const json_t *object, heft_arena *arena, heft_plan_choices *choices)
{
    const char *executor = json_string_value(json_object_get(object, "executor"));
    const char *placement = read_text(object, "placement", arena);
    const json_t *steps = json_object_get(object, "steps");
    const json_t *unfused = json_object_get(object, "unfused");
    const json_t *times = json_object_get(object, "step_nanoseconds");
    if (!executor || !placement || !json_is_array(steps))
        return "a plan";
    *choices = (heft_plan_choices){
        .executor = heft_executor_named(executor),
        .placement = placement[0] ? placement : NULL,
        .steps = heft_arena_alloc(arena, json_array_size(steps), sizeof(heft_step_choice)),
        .step_count = (int)json_array_size(steps),
        .unfused = heft_arena_alloc(arena, json_array_size(unfused), sizeof(heft_step_id)),
        .unfused_count = (int)json_array_size(unfused),
        .times_us = heft_arena_alloc(arena, json_array_size(times), sizeof(double)),
        .time_count = (int)json_array_size(times),
    };
    if (arena->failed)
        return NULL;
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (!read_step(json_array_get(steps, i), arena, &choices->steps[i]))
            return "a step";
    for (size_t i = 0; i < json_array_size(unfused); i++)
        if (!read_id(json_array_get(unfused, i), arena, &choices->unfused[i]))
            return "an unfused group";
    for (size_t i = 0; i < json_array_size(times); i++)
        if (!read_time(json_array_get(times, i), &choices->times_us[i]))
            return "a step's time";
    return NULL;
}

heft_status heft_choices_from_json(const json_t *object, heft_arena *arena,
                                   heft_plan_choices *choices, heft_error *error)
{
    const char *malformed = read_choices(object, arena, choices);
    if (arena->failed)
        return heft_out_of_memory(error);
    if (malformed)
        return heft_fail(error, HEFT_IO_ERROR, "it is damaged: %s is malformed", malformed);
    return HEFT_OK;
}

heft_status heft_choices_parse(const char *text, heft_arena *arena, heft_plan_choices *choices,
                               heft_error *error)
{
    json_error_t fault;
    json_t *json = json_loads(text, 0, &fault);
    if (!json && json_error_code(&fault) == json_error_out_of_memory)
        return heft_out_of_memory(error);
    heft_status status = heft_choices_from_json(json, arena, choices, error);
    json_decref(json);
    return status;
}

heft_executor heft_executor_named(const char *name)
{
    heft_executor executor = HEFT_EXECUTOR_PARALLEL;
    while (executor != HEFT_EXECUTOR_AUTO && strcmp(name, heft_executor_name(executor)) != 0)
        executor--;
    return executor;
}

/* ---- Matching ---- */

bool heft_is_stored_name(const char *name, const char *stored)
{
    for (; *name; name++, stored++)
        if (*name != *stored && !(*stored == '?' && (unsigned char)*name >= 0x80))
            return false;
    return *stored == '\0';
}

static bool names(const heft_step_id *stored, const char *node, const char *op)
{
    return stored->node && heft_is_stored_name(node, stored->node) &&
           heft_is_stored_name(op, stored->op);
}

const heft_step_choice *heft_choices_find_node(const heft_plan_choices *choices,
                                               const heft_node *node, int *next)
{
    for (int i = 0; choices && i < choices->step_count; i++) {
        int index = (*next + i) % choices->step_count;
        if (names(&choices->steps[index].id, node->name, node->op_type)) {
            *next = index + 1;
            return &choices->steps[index];
        }
    }
    return NULL;
}

bool heft_choices_leave_unfused(const heft_plan_choices *choices, heft_step_id fused)
{
    for (int i = 0; i < choices->unfused_count; i++) {
        const heft_step_id *stored = &choices->unfused[i];
        if (stored->device && strcmp(stored->device, fused.device) != 0)
            continue;
        bool has_site = stored->site && fused.site && strcmp(stored->site, fused.site) == 0;
        if (has_site || (fused.node && names(stored, fused.node, fused.op)))
            return true;
    }
    return false;
}
