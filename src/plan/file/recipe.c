#include "plan/file/recipe.h"

#include <math.h>
#include <string.h>

#include "plan/cache.h"

/* ---- Writing ---- */

static json_t *describe_inputs(const heft_graph *graph)
{
    json_t *shapes = json_array();
    for (int i = 0; i < graph->input_count; i++) {
        const heft_array *shape = graph->inputs[i]->shape;
        json_t *dims = json_array();
        for (int axis = 0; axis < shape->rank; axis++)
            dims = heft_json_append(dims, json_integer(shape->dims[axis]));
        shapes = heft_json_append(shapes, dims);
    }
    return shapes;
}

static json_t *describe_step(const heft_step *step)
{
    const heft_candidate *chosen = step->choice.chosen;
    const char *precision = heft_precision_names[heft_step_precision(step)];
    json_int_t nanoseconds = llround(1000 * step->us);
    return json_pack("{so so ss ss ss ss ss sI}", "node", heft_json_text(step->node->name), "op",
                     heft_json_text(step->node->op_type), "device", step->choice.device->name,
                     "engine", chosen->engine->name, "kernel", chosen->kernel->name, "tuning",
                     chosen->tuning_key, "precision", precision, "nanoseconds", nanoseconds);
}

/* Reorders and Copies follow from the other steps. */
static json_t *describe_steps(const heft_plan *plan)
{
    json_t *steps = json_array();
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i].kind == HEFT_STEP_KERNEL && !plan->steps[i].reason)
            steps = heft_json_append(steps, describe_step(&plan->steps[i]));
    return steps;
}

json_t *heft_recipe_describe(const heft_segment *segment, const heft_plan *plan)
{
    const heft_node *last = segment->graph->last;
    return json_pack("{so so ss ss so}", "segment", heft_json_text(last ? last->name : ""),
                     "inputs", describe_inputs(plan->graph), "executor",
                     heft_executor_name((heft_executor)plan->execution.executor), "placement",
                     plan->placement ? plan->placement : "", "steps", describe_steps(plan));
}

/* ---- Reading ---- */

static heft_status malformed(const char *what, heft_error *error)
{
    return heft_fail(error, HEFT_IO_ERROR, "it is damaged: %s is malformed", what);
}

static heft_status read_shape(const json_t *dims, heft_array *shape, heft_error *error)
{
    if (!json_is_array(dims) || json_array_size(dims) > HEFT_MAX_RANK)
        return malformed("a shape", error);
    *shape = (heft_array){HEFT_UINT8, (int)json_array_size(dims)};
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = json_integer_value(json_array_get(dims, (size_t)axis));
    return heft_check_shape(shape, error) == HEFT_OK ? HEFT_OK : malformed("a shape", error);
}

static heft_status read_step(json_t *json, heft_recipe *recipe, heft_error *error)
{
    heft_recipe_step step;
    heft_pin *pin = &step.pin;
    json_int_t nanoseconds;
    if (json_unpack(json, "{ss ss ss ss ss ss sI}", "node", &step.node, "op", &step.op, "device",
                    &pin->device, "engine", &pin->engine, "kernel", &pin->kernel, "tuning",
                    &pin->tuning_key, "nanoseconds", &nanoseconds) != 0 ||
        nanoseconds < 0)
        return malformed("a step", error);
    pin->us = (double)nanoseconds / 1000;
    recipe->steps[recipe->step_count++] = step;
    return HEFT_OK;
}

/* One that this release does not have gives auto. */
static heft_executor executor_named(const char *name)
{
    heft_executor executor = HEFT_EXECUTOR_PARALLEL;
    while (executor != HEFT_EXECUTOR_AUTO && strcmp(name, heft_executor_name(executor)) != 0)
        executor--;
    return executor;
}

heft_status heft_recipe_read(json_t *json, heft_arena *arena, heft_recipe *recipe,
                             heft_error *error)
{
    *recipe = (heft_recipe){0};
    json_t *inputs;
    json_t *steps;
    const char *executor;
    const char *placement;
    if (json_unpack(json, "{ss so ss ss so}", "segment", &recipe->segment, "inputs", &inputs,
                    "executor", &executor, "placement", &placement, "steps", &steps) != 0)
        return malformed("a plan", error);
    recipe->executor = executor_named(executor);
    recipe->placement = placement[0] ? heft_arena_printf(arena, "%s;", placement) : NULL;
    recipe->input_count = (int)json_array_size(inputs);
    recipe->inputs = heft_arena_alloc(arena, json_array_size(inputs), sizeof *recipe->inputs);
    recipe->steps = heft_arena_alloc(arena, json_array_size(steps), sizeof *recipe->steps);
    if (arena->failed)
        return heft_out_of_memory(error);
    for (size_t i = 0; i < json_array_size(inputs); i++)
        HEFT_TRY(read_shape(json_array_get(inputs, i), &recipe->inputs[i], error));
    for (size_t i = 0; i < json_array_size(steps); i++)
        HEFT_TRY(read_step(json_array_get(steps, i), recipe, error));
    return HEFT_OK;
}

/* ---- Matching ---- */

/* A name that is not UTF-8 was stored with question marks. */
static bool is_named(const char *name, const char *stored)
{
    for (; *name; name++, stored++)
        if (*name != *stored && !(*stored == '?' && (unsigned char)*name >= 0x80))
            return false;
    return *stored == '\0';
}

static bool has_node(const heft_graph *graph, const char *stored)
{
    for (const heft_node *node = graph->last; node; node = node->previous) {
        if (is_named(node->name, stored))
            return true;
        for (const heft_origin *origin = node->fused; origin; origin = origin->next)
            if (is_named(origin->name, stored))
                return true;
    }
    return false;
}

static bool is_for_bucket(const heft_recipe *recipe, const heft_job *job)
{
    if (recipe->input_count != job->segment->graph->input_count)
        return false;
    for (int i = 0; i < recipe->input_count; i++)
        if (heft_widen_bucket(0, &recipe->inputs[i]) != heft_widen_bucket(0, job->inputs[i]))
            return false;
    return has_node(job->segment->graph, recipe->segment);
}

static bool is_for_shapes(const heft_recipe *recipe, const heft_job *job)
{
    for (int i = 0; i < recipe->input_count; i++)
        if (!heft_same_shape(&recipe->inputs[i], job->inputs[i]))
            return false;
    return true;
}

const heft_recipe *heft_recipe_find(const heft_recipe *recipes, int count, const heft_job *job)
{
    const heft_recipe *nearby = NULL;
    for (int i = 0; i < count; i++) {
        if (!is_for_bucket(&recipes[i], job))
            continue;
        if (is_for_shapes(&recipes[i], job))
            return &recipes[i];
        if (!nearby)
            nearby = &recipes[i];
    }
    return nearby;
}

const heft_pin *heft_recipe_pin(heft_recipe_cursor *cursor, const heft_node *node)
{
    const heft_recipe *recipe = cursor->recipe;
    for (int i = 0; recipe && i < recipe->step_count; i++) {
        int index = (cursor->next + i) % recipe->step_count;
        const heft_recipe_step *step = &recipe->steps[index];
        if (is_named(node->name, step->node) && is_named(node->op_type, step->op)) {
            cursor->next = index + 1;
            return &step->pin;
        }
    }
    return NULL;
}
