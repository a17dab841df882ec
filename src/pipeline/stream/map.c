/* Applies a map's steps to each record. */
#include "base/numbers/arith.h"
#include "pipeline/stream/window.h"

/* A function does not say what it has made of a picture. It may crop, resize or transpose it, so
 * the order of the axes is told by where the channels are found. */
static void follow_picture(const heft_cell *input, heft_cell *result)
{
    const heft_array *before = &input->array;
    const heft_array *after = &result->array;
    bool is_same_picture = heft_same_shape(before, after);
    if (before->rank >= 3 && after->rank == before->rank) {
        int first = before->rank - 3;
        int last = before->rank - 1;
        int64_t channels = before->dims[input->channels_first ? first : last];
        bool may_be_first = after->dims[first] == channels;
        bool may_be_last = after->dims[last] == channels;
        result->channels_first = may_be_first && (input->channels_first || !may_be_last);
        is_same_picture = may_be_first || may_be_last;
    }
    if (is_same_picture && after->type == before->type) {
        result->has_own_range = input->has_own_range;
        result->black = input->black;
        result->white = input->white;
    }
}

static heft_status apply_routine(const heft_transform *step, const heft_record *record,
                                 heft_cells *values, heft_error *error)
{
    const heft_cell *inputs[HEFT_MAX_COLUMNS];
    for (int i = 0; i < values->count; i++)
        inputs[i] = &values->items[i];
    heft_cells results = {0};
    heft_status status = heft_call_routine(step, record, inputs, values->count, &results, error);
    if (results.count > 0 && values->count > 0)
        follow_picture(inputs[0], &results.items[0]);
    heft_cells_release(values);
    *values = results;
    return status;
}

static heft_status apply_steps(const heft_phase *phase, int count, heft_record *record,
                               heft_cells *values, heft_error *error)
{
    for (const heft_transform *step = phase->steps; step < phase->steps + count && !record->failure;
         step++) {
        if (!step->kind)
            HEFT_TRY(apply_routine(step, record, values, error));
        else if (values->count != 1)
            return heft_fail(error, HEFT_BAD_ARGUMENT, "%s takes one value, not %d", step->name,
                             values->count);
        else
            HEFT_TRY(heft_record_absorb(
                record, heft_record_apply(record, step, values->items, error), error));
    }
    if (!record->failure && values->count != phase->outputs.count)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "a map gives %d values for its %d columns",
                         values->count, phase->outputs.count);
    return HEFT_OK;
}

static heft_status process(heft_iterator *iterator, void *user, heft_record *record,
                           heft_error *error)
{
    (void)user;
    const heft_flow *flow = iterator->flow;
    const heft_phase *phase = iterator->phase;
    const heft_verdict *verdict = &flow->offloading->verdicts[phase - flow->pipeline->phases];
    heft_cells values = {.count = phase->inputs.count};
    for (int i = 0; i < values.count; i++) {
        values.items[i] = record->cells[phase->inputs.items[i]];
        record->cells[phase->inputs.items[i]] = (heft_cell){0};
    }
    heft_status status = apply_steps(phase, verdict->fixed, record, &values, error);
    bool sound = status == HEFT_OK && !record->failure;
    for (; sound && values.count > 0; values.count--)
        record->cells[phase->outputs.items[values.count - 1]] = values.items[values.count - 1];
    heft_cells_release(&values);
    if (!sound || verdict->fixed == phase->step_count)
        return status;
    int column = phase->outputs.items[0];
    return heft_catch_up(record, &flow->offloading->tails[column],
                         verdict->tail_start + phase->step_count - verdict->fixed,
                         &record->cells[column], error);
}

heft_status heft_open_map(heft_flow *flow, const heft_phase *phase, heft_error *error)
{
    int workers = (int)heft_min(flow->threads, phase->size ? phase->size : flow->threads);
    /* The next batch is made while the model runs on this one. */
    const heft_phase *batch = heft_pipeline_batching(flow->pipeline);
    heft_window_work work = {process, NULL, workers, batch && batch > phase ? batch->size : 0};
    return heft_open_window(flow, phase, &work, error);
}
