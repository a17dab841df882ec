#include "pipeline/stream/model_stage.h"

#include <string.h>

#include "base/numbers/arith.h"
#include "pipeline/stream/window.h"
#include "session/context.h"
#include "session/tensors.h"

static void feed(heft_feeder *self, int column, int input)
{
    self->prefixes[self->fed.count] = (heft_prefix){input, self->flow->pipeline->names[column]};
    self->fed.items[self->fed.count++] = column;
}

static heft_status fail_unfed(const heft_feeder *self, const heft_port *port, heft_error *error)
{
    const heft_pipeline *pipeline = self->flow->pipeline;
    heft_error_set(error, HEFT_BAD_ARGUMENT,
                   "no column feeds the model's input '%s'; the columns are", port->name);
    for (int i = 0; i < pipeline->live.count; i++)
        heft_error_append(error, "%s '%s'", i ? "," : "", pipeline->names[pipeline->live.items[i]]);
    return HEFT_BAD_ARGUMENT;
}

static bool is_given(const heft_feeder *self, size_t input)
{
    return self->given && self->given[input].type != HEFT_NO_TYPE;
}

/* If just one input has no column of its name, it takes the one that was last written. */
heft_status heft_feeder_open(heft_feeder *self, heft_error *error)
{
    /* Measurements and traces would be of several runs at once. */
    const heft_settings *settings = &self->model->settings;
    bool watched = settings->tune >= HEFT_TUNE_MISSING || settings->trace;
    self->lane_count = watched ? 1 : (int)heft_min(settings->threads, HEFT_MAX_LANES);
    for (int i = 0; i < self->lane_count; i++)
        pthread_mutex_init(&self->lanes[i].lock, NULL);

    const heft_port *unfed = NULL;
    for (size_t i = 0; i < heft_input_count(self->model); i++) {
        const heft_port *port = &self->model->onnx.inputs[i];
        int column = heft_pipeline_find_column(self->flow->pipeline, port->name);
        if (is_given(self, i) || (column < 0 && port->optional))
            continue;
        if (column >= 0)
            feed(self, column, (int)i);
        else if (unfed)
            return fail_unfed(self, unfed, error);
        else
            unfed = port;
    }
    if (unfed && heft_columns_hold(&self->fed, self->flow->pipeline->latest))
        return fail_unfed(self, unfed, error);
    if (unfed)
        feed(self, self->flow->pipeline->latest, (int)(unfed - self->model->onnx.inputs));

    for (int i = 0; i < self->fed.count && heft_pipeline_batching(self->flow->pipeline); i++) {
        const heft_port *port = &self->model->onnx.inputs[self->prefixes[i].input];
        if (port->rank > 0 && port->shape[0] > 0)
            self->fixed_rows = port->shape[0];
    }
    return HEFT_OK;
}

static void close_context(heft_lane *lane)
{
    heft_context_free(lane->context);
    heft_model_free(lane->prefixed);
    lane->context = NULL;
    lane->prefixed = NULL;
}

void heft_feeder_close(heft_feeder *self)
{
    for (heft_lane *lane = self->lanes; lane < self->lanes + self->lane_count; lane++) {
        close_context(lane);
        heft_arena_release(&lane->scratch);
        pthread_mutex_destroy(&lane->lock);
    }
    heft_model_free(self->prefixed);
}

/* ---- Inputs ---- */

static bool is_short(const heft_feeder *self, const heft_record *record, const heft_array *array)
{
    return record->sample_count < self->fixed_rows && array->rank > 0 &&
           array->dims[0] == record->sample_count;
}

/* A last batch that is too short for the model is filled out with its last sample. */
static heft_status fill_out(const heft_feeder *self, heft_arena *arena, heft_array *array,
                            heft_error *error)
{
    const heft_array own = *array;
    array->dims[0] = self->fixed_rows;
    HEFT_TRY(heft_array_allocate(array, arena, error));
    for (int64_t i = 0; i < self->fixed_rows; i++) {
        heft_array to = heft_array_row(array, i);
        heft_array from = heft_array_row(&own, heft_min(i, own.dims[0] - 1));
        heft_array_copy(&to, &from);
    }
    return HEFT_OK;
}

/* Whether a graph that was built for one of these suits the other too. */
static bool is_alike(const heft_prefix *made, const heft_prefix *wanted)
{
    const heft_cell *a = &made->like;
    const heft_cell *b = &wanted->like;
    if (wanted->step_count == 0)
        return true;
    if (a->array.type != b->array.type || a->array.rank != b->array.rank ||
        a->channels_first != b->channels_first || a->has_own_range != b->has_own_range ||
        a->black != b->black || a->white != b->white)
        return false;
    int channels = a->channels_first ? wanted->is_batch : a->array.rank - 1;
    return a->array.rank < 3 || a->array.dims[channels] == b->array.dims[channels];
}

static heft_status settle_split(const heft_feeder *self, const heft_record *record,
                                heft_prefix prefix, int column, heft_error *error)
{
    heft_tail *tail = &self->offloading->tails[column];
    prefix.steps = tail->steps;
    prefix.step_count = tail->count;
    prefix.like = record->cells[column];
    heft_array result;
    int split;
    HEFT_TRY(heft_prefix_result(&prefix, &result, error));
    HEFT_TRY(heft_choose_split(self->model, &prefix, tail->optional, record, &split, error));
    tail->split = split;
    return HEFT_OK;
}

/* Brings a column's prefix up to date with the record, and says if that outdates the graph. */
static heft_status prepare_column(const heft_feeder *self, heft_lane *lane, heft_record *record,
                                  int index, bool *outdated, heft_error *error)
{
    int column = self->fed.items[index];
    const heft_tail *tail = &self->offloading->tails[column];
    heft_prefix prefix = lane->prefixes[index];
    prefix.is_batch = record->is_batch;
    if (!self->has_run && tail->optional > 0)
        HEFT_TRY(settle_split(self, record, prefix, column, error));
    HEFT_TRY(heft_catch_up(record, tail, tail->count, &record->cells[column], error));
    prefix.step_count = tail->count - tail->split;
    prefix.steps = prefix.step_count ? tail->steps + tail->split : NULL;
    prefix.like = record->cells[column];
    if (is_short(self, record, &prefix.like.array))
        HEFT_TRY(fill_out(self, &lane->scratch, &prefix.like.array, error));

    heft_array result;
    HEFT_TRY(heft_prefix_result(&prefix, &result, error));
    const heft_port *port = &self->model->onnx.inputs[prefix.input];
    heft_status status = heft_check_against_port(&result, port, error);
    if (status != HEFT_OK && !record->is_batch && port->rank == result.rank + 1)
        heft_error_append(error, "; the pipeline needs a batch stage");
    if (status != HEFT_OK)
        return heft_within(error, status, "column '%s', for input '%s'", prefix.column, port->name);
    *outdated |= !is_alike(&lane->prefixes[index], &prefix);
    lane->prefixes[index] = prefix;
    return HEFT_OK;
}

/* ---- Running ---- */

static heft_status add_prefixes(const heft_feeder *self, const heft_lane *lane,
                                heft_model **prefixed, heft_error *error)
{
    for (int i = 0; i < self->fed.count; i++)
        if (lane->prefixes[i].step_count > 0)
            return heft_model_prefixed(self->model, lane->prefixes, self->fed.count, prefixed,
                                       error);
    return HEFT_OK;
}

static heft_status open_context(heft_feeder *self, heft_lane *lane, bool outdated,
                                heft_error *error)
{
    close_context(lane);
    if (!self->has_run && !self->prefixed) {
        HEFT_TRY(add_prefixes(self, lane, &self->prefixed, error));
        memcpy(self->prefixes, lane->prefixes, sizeof self->prefixes);
    } else if (outdated) {
        HEFT_TRY(add_prefixes(self, lane, &lane->prefixed, error));
    }
    const heft_model *prefixed = lane->prefixed ? lane->prefixed : self->prefixed;
    HEFT_TRY(heft_context_new(prefixed ? prefixed : self->model, &lane->context, error));
    lane->context->output_device = NULL;
    heft_context_waive_real_time(lane->context);
    heft_context_watch_for_interrupts(lane->context, heft_flow_is_stopped, self->flow);
    return HEFT_OK;
}

static heft_status set_input(heft_lane *lane, size_t input, const heft_array *array,
                             heft_error *error)
{
    heft_tensor tensor;
    HEFT_TRY(heft_array_to_tensor(array, &lane->scratch, &tensor, error));
    return heft_context_feed(lane->context, input, &tensor, error);
}

static heft_status set_inputs(heft_feeder *self, heft_lane *lane, heft_record *record,
                              heft_error *error)
{
    if (!lane->context)
        memcpy(lane->prefixes, self->prefixes, sizeof lane->prefixes);
    bool outdated = false;
    for (int i = 0; i < self->fed.count; i++)
        HEFT_TRY(prepare_column(self, lane, record, i, &outdated, error));
    if (outdated || !lane->context)
        HEFT_TRY(open_context(self, lane, outdated, error));

    size_t input = 0;
    for (; input < heft_input_count(self->model); input++)
        if (is_given(self, input))
            HEFT_TRY(set_input(lane, input, &self->given[input], error));
    for (const heft_prefix *prefix = lane->prefixes; prefix < lane->prefixes + self->fed.count;
         prefix++) {
        HEFT_TRY(set_input(lane, (size_t)prefix->input, &prefix->like.array, error));
        HEFT_TRY(heft_prefix_draw(prefix, record, lane->context, &input, &lane->scratch, error));
    }
    return HEFT_OK;
}

/* Copies the rows of the record's own samples. */
static heft_status keep_outputs(const heft_feeder *self, heft_lane *lane, heft_record *record,
                                heft_error *error)
{
    size_t count = heft_output_count(self->model);
    record->outputs = heft_arena_alloc(&record->arena, count, sizeof *record->outputs);
    if (!record->outputs)
        return heft_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        heft_array array;
        HEFT_TRY(
            heft_tensor_to_array(&lane->context->outputs[i].result, &lane->scratch, &array, error));
        if (record->sample_count < self->fixed_rows && array.rank > 0 &&
            array.dims[0] == self->fixed_rows)
            array.dims[0] = record->sample_count;
        HEFT_TRY(heft_array_clone_deep(&array, &record->arena, &record->outputs[i], error));
    }
    return HEFT_OK;
}

static heft_lane *take_lane(heft_feeder *self)
{
    for (int i = 0; self->has_run && i < self->lane_count; i++)
        if (pthread_mutex_trylock(&self->lanes[i].lock) == 0)
            return &self->lanes[i];
    pthread_mutex_lock(&self->lanes[0].lock);
    return &self->lanes[0];
}

static heft_status run(heft_iterator *iterator, void *user, heft_record *record, heft_error *error)
{
    (void)iterator;
    heft_feeder *self = user;
    heft_lane *lane = take_lane(self);
    heft_arena_reset(&lane->scratch);
    heft_status status = set_inputs(self, lane, record, error);
    if (status == HEFT_OK)
        status = heft_forward_error(heft_context_run_now(lane->context),
                                    &lane->context->runner.workspace.error, error);
    if (status == HEFT_OK)
        status = keep_outputs(self, lane, record, error);
    if (status == HEFT_OK)
        self->has_run = true;
    if (lane->context)
        heft_context_drop_outputs(lane->context);
    pthread_mutex_unlock(&lane->lock);
    return status;
}

heft_status heft_feeder_join(heft_feeder *self, heft_error *error)
{
    return heft_open_window(self->flow, NULL, &(heft_window_work){run, self, self->lane_count},
                            error);
}

heft_context *heft_feeder_hold(heft_feeder *self)
{
    pthread_mutex_lock(&self->lanes[0].lock);
    heft_context *context = self->lanes[0].context;
    return context && context->has_results ? context : NULL;
}

void heft_feeder_let_go(heft_feeder *self)
{
    pthread_mutex_unlock(&self->lanes[0].lock);
}
