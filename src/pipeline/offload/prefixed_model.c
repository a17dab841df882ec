#include "pipeline/offload/prefixed_model.h"

#include "graph/build.h"
#include "graph/clone.h"
#include "session/context.h"

static heft_cell one_sample_of(const heft_prefix *prefix)
{
    heft_cell sample = prefix->like;
    if (prefix->is_batch)
        sample.array = heft_array_row(&prefix->like.array, 0);
    return sample;
}

static int64_t rows_of(const heft_prefix *prefix)
{
    return prefix->is_batch ? prefix->like.array.dims[0] : 1;
}

static heft_status describe(const heft_transform *step, heft_cell *sample, heft_error *error)
{
    heft_status status = step->kind->describe(step, sample, error);
    return status == HEFT_OK ? status : heft_within(error, status, "%s", step->name);
}

heft_status heft_prefix_result(const heft_prefix *prefix, heft_array *result, heft_error *error)
{
    *result = prefix->like.array;
    if (prefix->step_count == 0)
        return HEFT_OK;
    if (prefix->is_batch && result->rank == 0)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "%s: it needs a row for each sample",
                         prefix->steps[0]->name);
    heft_cell sample = one_sample_of(prefix);
    for (int i = 0; i < prefix->step_count; i++)
        HEFT_TRY(describe(prefix->steps[i], &sample, error));
    result->type = sample.array.type;
    for (int axis = 0; axis < sample.array.rank; axis++)
        result->dims[prefix->is_batch + axis] = sample.array.dims[axis];
    heft_make_dense(result);
    return HEFT_OK;
}

/* ---- The graph ---- */

typedef struct builder {
    heft_model *model;
    heft_graph *graph;
    heft_port *ports;
    const heft_array **defaults;
    heft_error *error;
} builder;

/* Its sizes are fixed if the model's were, which lets more be worked out in advance. */
static heft_port port_like(builder *self, const char *name, const heft_array *array, bool fixed)
{
    heft_arena *arena = &self->model->arena;
    int64_t *shape = heft_arena_alloc(arena, (size_t)array->rank, sizeof *shape);
    const char **dim_names = heft_arena_alloc(arena, (size_t)array->rank, sizeof *dim_names);
    for (int axis = 0; shape && dim_names && axis < array->rank; axis++) {
        shape[axis] = fixed ? array->dims[axis] : -1;
        dim_names[axis] = "";
    }
    const char *type_name = heft_arena_printf(arena, "tensor(%s)", heft_type_name(array->type));
    return (heft_port){
        name, type_name, array->type, .rank = array->rank, .shape = shape, .dim_names = dim_names};
}

static heft_value *new_input(builder *self, const char *name, heft_type type)
{
    heft_value *value = heft_value_new(self->graph, name);
    if (value)
        value->type = type;
    return value;
}

static heft_value *add_draws(builder *self, const heft_prefix *prefix, const heft_transform *step,
                             bool fixed)
{
    if (step->kind->draw_count == 0)
        return NULL;
    const char *name = heft_arena_printf(&self->model->arena, "pipeline/draws/%d", step->number);
    heft_array draws = heft_array_make(HEFT_FLOAT32, 2,
                                       (int64_t[]){rows_of(prefix), step->kind->draw_count}, NULL);
    heft_value *value = name ? new_input(self, name, HEFT_FLOAT32) : NULL;
    self->ports[self->graph->input_count] = port_like(self, name, &draws, fixed);
    heft_graph_add_input(self->graph, value);
    return value;
}

/* The steps' nodes go before an Identity, whose result is the value that was the input. */
static heft_status add_prefix(builder *self, const heft_prefix *prefix)
{
    heft_port *port = &self->ports[prefix->input];
    bool fixed = heft_port_has_one_shape(port);
    heft_node *last = heft_node_new(self->graph, self->graph->first, "Identity");
    heft_cell sample = one_sample_of(prefix);
    heft_emission emission = {last, new_input(self, port->name, sample.array.type),
                              .like = &sample};
    if (!last || !emission.x)
        return heft_out_of_memory(self->error);
    heft_node_set_output(last, 0, self->graph->inputs[prefix->input]);
    self->graph->inputs[prefix->input] = emission.x;
    *port = port_like(self, port->name, &prefix->like.array, fixed);
    self->defaults[prefix->input] = NULL;

    last->name = "pipeline";
    if (!prefix->is_batch)
        emission.x =
            heft_emit2(last, "Unsqueeze", emission.x, heft_emit_ints(last, 1, &(int64_t){0}));
    for (int i = 0; i < prefix->step_count && last->name; i++) {
        const heft_transform *step = prefix->steps[i];
        emission.draws = add_draws(self, prefix, step, fixed);
        last->name =
            heft_arena_printf(&self->model->arena, "pipeline/%s/%s", prefix->column, step->name);
        step->kind->emit(step, &emission);
        HEFT_TRY(describe(step, &sample, self->error));
    }
    if (!prefix->is_batch)
        emission.x =
            heft_emit2(last, "Squeeze", emission.x, heft_emit_ints(last, 1, &(int64_t){0}));
    heft_node_set_input(last, 0, emission.x);
    return self->model->arena.failed ? heft_out_of_memory(self->error) : HEFT_OK;
}

static heft_status add_prefixes(heft_model *model, const heft_prefix *prefixes, int count,
                                heft_error *error)
{
    heft_onnx *onnx = &model->onnx;
    size_t most = (size_t)onnx->graph->input_count;
    for (int i = 0; i < count; i++)
        most += (size_t)prefixes[i].step_count;
    builder self = {model, onnx->graph, heft_arena_alloc(&model->arena, most, sizeof(heft_port)),
                    heft_arena_alloc(&model->arena, most, sizeof(heft_array *)), error};
    if (!self.ports || !self.defaults)
        return heft_out_of_memory(error);
    for (int i = 0; i < onnx->graph->input_count; i++) {
        self.ports[i] = onnx->inputs[i];
        self.defaults[i] = onnx->defaults[i];
    }
    onnx->inputs = self.ports;
    onnx->defaults = self.defaults;
    for (int i = 0; i < count; i++)
        if (prefixes[i].step_count > 0)
            HEFT_TRY(add_prefix(&self, &prefixes[i]));
    return heft_model_finish(model, error);
}

static heft_status hand_over(heft_status status, heft_model **model)
{
    if (status != HEFT_OK) {
        heft_model_free(*model);
        *model = NULL;
    }
    return status;
}

heft_status heft_model_prefixed(const heft_model *base, const heft_prefix *prefixes, int count,
                                heft_model **model, heft_error *error)
{
    HEFT_TRY(heft_model_derive(base, model, error));
    heft_graph *graph = (*model)->onnx.graph = heft_clone_graph(base->onnx.graph, &(*model)->arena);
    return hand_over(
        graph ? add_prefixes(*model, prefixes, count, error) : heft_out_of_memory(error), model);
}

/* A graph whose one input is its one output. */
static heft_status make_empty(heft_model *model, const heft_prefix *prefix, heft_error *error)
{
    static const heft_array *const no_default[1];
    heft_array result;
    HEFT_TRY(heft_prefix_result(prefix, &result, error));
    heft_onnx *onnx = &model->onnx;
    onnx->graph = heft_graph_new(&model->arena);
    heft_port port = {prefix->column, "", result.type, .rank = -1};
    onnx->inputs = onnx->outputs = heft_arena_copy(&model->arena, &port, 1, sizeof port);
    onnx->defaults = (const heft_array **)no_default;
    heft_value *value = heft_value_new(onnx->graph, prefix->column);
    if (!value || !onnx->inputs)
        return heft_out_of_memory(error);
    value->type = result.type;
    heft_graph_add_input(onnx->graph, value);
    heft_graph_add_output(onnx->graph, value);
    return model->arena.failed ? heft_out_of_memory(error) : HEFT_OK;
}

heft_status heft_model_of_prefix(const heft_model *base, const heft_prefix *prefix,
                                 heft_model **model, heft_error *error)
{
    heft_prefix only = *prefix;
    only.input = 0;
    HEFT_TRY(heft_model_derive(base, model, error));
    heft_status status = make_empty(*model, &only, error);
    return hand_over(status == HEFT_OK ? add_prefixes(*model, &only, 1, error) : status, model);
}

/* ---- Draws ---- */

heft_status heft_prefix_draw(const heft_prefix *prefix, const heft_record *record,
                             heft_context *context, size_t *input, heft_arena *arena,
                             heft_error *error)
{
    heft_cell sample = prefix->step_count ? one_sample_of(prefix) : prefix->like;
    for (int i = 0; i < prefix->step_count; i++) {
        const heft_transform *step = prefix->steps[i];
        const int64_t shape[] = {rows_of(prefix), step->kind->draw_count};
        float *draws = heft_arena_alloc(arena, (size_t)(shape[0] * shape[1]), sizeof *draws);
        if (!draws)
            return heft_out_of_memory(error);
        for (int64_t row = 0; step->kind->draw && row < shape[0]; row++) {
            uint64_t seed =
                heft_record_seed(record, (int)heft_min(row, record->sample_count - 1), step);
            step->kind->draw(step, &sample, seed, draws + row * shape[1]);
        }
        heft_tensor tensor = {draws, .rank = 2, .type = HEFT_FLOAT32, .shape = shape};
        if (step->kind->draw)
            HEFT_TRY(heft_context_feed(context, (*input)++, &tensor, error));
        HEFT_TRY(describe(step, &sample, error));
    }
    return HEFT_OK;
}
