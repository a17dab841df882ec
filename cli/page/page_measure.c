/* What the page shows as measured. Watching slows a run, so each of these has runs of its own:
 *
 *   measured_us   of the sample: the median of `runs` runs that nothing watches
 *   measured_us   of a step: the median of one of its `calls`, with steps run one at a time
 *   spans         [step, start, finish] in the median run under the plan's own executor, which
 *                 took `spans_us` */
#include <stdlib.h>

#include "base/system/clock.h"
#include "base/table.h"
#include "page/page.h"
#include "support/profile.h"
#include "support/report.h"

enum {
    LEAST_RUNS = 3,
    MOST_RUNS = 51,
    MOST_SPANS = 20000 /* a long loop has more than a browser can draw */
};

static const double enough_us = 0.5e6;

typedef struct measurer {
    heft_cli *cli;
    int runs;
    heft_table costs;   /* from a node's address to its heft_cost */
    heft_table numbers; /* likewise, to its place among the explanation's steps */
    int step_count;
} measurer;

/* One run, with when each of its steps ran. */
typedef struct recording {
    const measurer *owner;
    double start_us;
    double us;
    json_t *spans;
    int left_out;
} recording;

static heft_status time_whole_runs(measurer *self, double *median_us)
{
    double samples[MOST_RUNS];
    double deadline = heft_now_us() + enough_us;
    while (self->runs < LEAST_RUNS || (self->runs < MOST_RUNS && heft_now_us() < deadline)) {
        double start = heft_now_us();
        HEFT_TRY(heft_context_run(self->cli->context, self->cli->error));
        samples[self->runs++] = heft_now_us() - start;
    }
    *median_us = heft_quantile(samples, self->runs, 0.5);
    return HEFT_OK;
}

static void file_under(heft_table *table, const uintptr_t *key, void *value)
{
    if (!heft_table_put(table, key, sizeof *key, value))
        heft_cli_need(NULL);
}

static heft_status time_steps(measurer *self)
{
    heft_profile profile;
    HEFT_TRY(heft_profile_take(self->cli, self->runs, &profile));
    for (int i = 0; i < profile.step_count; i++)
        file_under(&self->costs, &profile.steps[i].key, &profile.steps[i]);
    return HEFT_OK;
}

static void annotate_step(void *user, const struct heft_node *node, json_t *step)
{
    measurer *self = user;
    uintptr_t *key = heft_cli_alloc(self->cli, 1, sizeof *key);
    int *number = heft_cli_alloc(self->cli, 1, sizeof *number);
    *key = (uintptr_t)node;
    *number = self->step_count++;
    file_under(&self->numbers, key, number);

    const heft_cost *cost = heft_table_get(&self->costs, key, sizeof *key);
    if (cost && cost->calls > 0) {
        json_object_set_new(step, "measured_us", json_real(cost->us / cost->calls));
        json_object_set_new(step, "calls", json_integer(cost->calls));
    }
}

/* A loop whose shapes change may also run plans that the explanation does not have. */
static void record_span(void *user, const struct heft_node *node, double start_us, double end_us)
{
    recording *run = user;
    uintptr_t key = (uintptr_t)node;
    const int *number = heft_table_get(&run->owner->numbers, &key, sizeof key);
    if (number && json_array_size(run->spans) < MOST_SPANS)
        json_array_append_new(run->spans, json_pack("[iff]", *number, start_us - run->start_us,
                                                    end_us - run->start_us));
    else
        run->left_out++;
}

static heft_status record_run(const measurer *self, heft_context *context,
                              const heft_sample *sample, recording *run)
{
    HEFT_TRY(heft_inputs_set(self->cli, &sample->inputs, context));
    heft_context_watch_steps(context, &(heft_step_watcher){.user = run, .span = record_span});
    *run = (recording){self, heft_now_us(), .spans = json_array()};
    heft_status status = heft_context_run(context, self->cli->error);
    run->us = heft_now_us() - run->start_us;
    heft_context_watch_steps(context, NULL);
    return status;
}

static int fastest_first(const void *first, const void *second)
{
    double a = ((const recording *)first)->us;
    double b = ((const recording *)second)->us;
    return (a > b) - (a < b);
}

/* Only a new context can have its devices' events timed. It shares the model's plans. */
static heft_status add_spans(const measurer *self, const heft_sample *sample, json_t *plan)
{
    heft_context *context;
    HEFT_TRY(heft_context_create(self->cli->model, &context, self->cli->error));
    recording runs[1 + LEAST_RUNS] = {0};
    heft_status status = HEFT_OK;
    for (int i = 0; status == HEFT_OK && i < HEFT_COUNT(runs); i++)
        status = record_run(self, context, sample, &runs[i]);
    heft_context_destroy(context);

    if (status == HEFT_OK) {
        recording *warm = runs + 1;
        qsort(warm, LEAST_RUNS, sizeof *warm, fastest_first);
        const recording *median = &warm[LEAST_RUNS / 2];
        json_object_set(plan, "spans", median->spans);
        json_object_set_new(plan, "spans_us", json_real(median->us));
        json_object_set_new(plan, "spans_left_out", json_integer(median->left_out));
    }
    for (int i = 0; i < HEFT_COUNT(runs); i++)
        json_decref(runs[i].spans);
    return status;
}

/* For what each step would take on the other devices, if there are any. */
static heft_status add_costs(heft_cli *cli, json_t *plan)
{
    json_t *costs;
    heft_status status = heft_context_costs(cli->context, &costs, cli->error);
    if (status != HEFT_OK)
        return status == HEFT_UNSUPPORTED ? HEFT_OK : status;
    if (json_array_size(json_object_get(costs, "memories")) > 1)
        json_object_set(plan, "costs", costs);
    json_decref(costs);
    return HEFT_OK;
}

heft_status heft_page_add_sample(heft_cli *cli, json_t *page, const heft_sample *sample)
{
    measurer self = {cli, .costs.arena = &cli->arena, .numbers.arena = &cli->arena};
    double median_us;
    HEFT_TRY(time_whole_runs(&self, &median_us));
    HEFT_TRY(time_steps(&self));

    json_t *plan =
        heft_cli_need(heft_context_explain_annotated(cli->context, annotate_step, &self));
    json_array_append_new(json_object_get(page, "samples"), plan);
    json_object_set_new(plan, "sample", heft_report_text(sample->name));
    json_object_set_new(plan, "measured_us", json_real(median_us));
    json_object_set_new(plan, "runs", json_integer(self.runs));
    HEFT_TRY(add_costs(cli, plan));
    return add_spans(&self, sample, plan);
}
