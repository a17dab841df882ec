#include "plan/file/stored_plan.h"

#include "plan/cache.h"
#include "plan/choices.h"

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

json_t *heft_stored_plan_describe(const heft_segment *segment, const heft_plan *plan)
{
    const heft_node *last = segment->graph->last;
    heft_arena arena = {0};
    heft_plan_choices choices = heft_choices_by_node(plan, &arena);
    json_t *json = NULL;
    if (!arena.failed) {
        json = json_pack("{so so}", "segment", heft_json_text(last ? last->name : ""), "inputs",
                         describe_inputs(plan->graph));
        json = heft_choices_to_json(&choices, json);
    }
    heft_arena_release(&arena);
    return json;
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

heft_status heft_stored_plan_read(const json_t *json, heft_arena *arena, heft_stored_plan *plan,
                                  heft_error *error)
{
    const json_t *inputs = json_object_get(json, "inputs");
    *plan = (heft_stored_plan){
        .segment = json_string_value(json_object_get(json, "segment")),
        .inputs = heft_arena_alloc(arena, json_array_size(inputs), sizeof(heft_array)),
        .input_count = (int)json_array_size(inputs),
    };
    if (arena->failed)
        return heft_out_of_memory(error);
    if (!plan->segment || !inputs)
        return malformed("a plan", error);
    for (size_t i = 0; i < json_array_size(inputs); i++)
        HEFT_TRY(read_shape(json_array_get(inputs, i), &plan->inputs[i], error));
    return heft_choices_from_json(json, arena, &plan->choices, error);
}

/* ---- Matching ---- */

static bool has_node(const heft_graph *graph, const char *stored)
{
    for (const heft_node *node = graph->last; node; node = node->previous) {
        if (heft_is_stored_name(node->name, stored))
            return true;
        for (const heft_origin *origin = node->fused; origin; origin = origin->next)
            if (heft_is_stored_name(origin->name, stored))
                return true;
    }
    return false;
}

static bool is_for_bucket(const heft_stored_plan *plan, const heft_job *job)
{
    if (plan->input_count != job->segment->graph->input_count)
        return false;
    for (int i = 0; i < plan->input_count; i++)
        if (heft_widen_bucket(0, &plan->inputs[i]) != heft_widen_bucket(0, job->inputs[i]))
            return false;
    return has_node(job->segment->graph, plan->segment);
}

static bool is_for_shapes(const heft_stored_plan *plan, const heft_job *job)
{
    for (int i = 0; i < plan->input_count; i++)
        if (!heft_same_shape(&plan->inputs[i], job->inputs[i]))
            return false;
    return true;
}

const heft_stored_plan *heft_stored_plan_find(const heft_stored_plan *plans, int count,
                                              const heft_job *job)
{
    const heft_stored_plan *nearby = NULL;
    for (int i = 0; i < count; i++) {
        if (!is_for_bucket(&plans[i], job))
            continue;
        if (is_for_shapes(&plans[i], job))
            return &plans[i];
        if (!nearby)
            nearby = &plans[i];
    }
    return nearby;
}
