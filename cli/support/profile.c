#include "support/profile.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "support/report.h"

/* ---- Measuring ---- */

typedef struct watched_step {
    heft_cost cost;
    struct watched_step *next;
} watched_step;

typedef struct watcher {
    heft_cli *cli;
    int runs;
    int run;
    heft_table by_node;
    watched_step *first;
    watched_step **end;
} watcher;

static heft_cost describe_step(heft_cli *cli, const heft_step_info *report)
{
    heft_cost cost = {
        .op = heft_cli_format(cli, "%s", report->op),
        .key = (uintptr_t)report->node,
        .node = heft_cli_format(cli, "%s", report->name),
        .kernel = heft_cli_format(cli, "%s/%s", report->engine, report->kernel),
        .shapes = heft_cli_alloc(cli, (size_t)report->input_count + 1, sizeof(heft_array)),
    };
    for (int i = 0; i < report->input_count; i++)
        if (report->inputs[i])
            cost.shapes[cost.shape_count++] = *report->inputs[i];
    for (int i = 0; i < report->output_count; i++) {
        if (report->outputs[i]) {
            cost.shapes[cost.shape_count] = *report->outputs[i];
            break;
        }
    }
    cost.shape_count++;
    return cost;
}

static watched_step *find_step(watcher *self, const heft_step_info *report)
{
    uintptr_t key = (uintptr_t)report->node;
    watched_step *step = heft_table_get(&self->by_node, &key, sizeof key);
    if (step)
        return step;
    step = heft_cli_alloc(self->cli, 1, sizeof *step);
    step->cost = describe_step(self->cli, report);
    step->cost.samples = heft_cli_alloc(self->cli, (size_t)self->runs, sizeof(double));
    if (!heft_table_put(&self->by_node, &step->cost.key, sizeof key, step))
        heft_cli_need(NULL);
    *self->end = step;
    self->end = &step->next;
    return step;
}

static void watch_step(void *user, const heft_step_info *report)
{
    watcher *self = user;
    watched_step *step = find_step(self, report);
    step->cost.samples[self->run] += report->microseconds;
    if (self->run == 0) {
        step->cost.calls++;
        step->cost.operations += heft_step_operations(report);
    }
}

static heft_cost *find_operator(heft_cli *cli, heft_profile *profile, const char *op, int runs)
{
    for (int i = 0; i < profile->operator_count; i++)
        if (strcmp(profile->operators[i].op, op) == 0)
            return &profile->operators[i];
    int index = profile->operator_count++;
    profile->operators = heft_cli_grow(cli, profile->operators, index, sizeof(heft_cost));
    profile->operators[index] =
        (heft_cost){op, .samples = heft_cli_alloc(cli, (size_t)runs, sizeof(double))};
    return &profile->operators[index];
}

static void find_spread(heft_cost *cost, int runs)
{
    for (int i = 0; i < runs; i++)
        cost->mean_us += cost->samples[i] / runs;
    double squares = 0;
    for (int i = 0; i < runs; i++)
        squares += pow(cost->samples[i] - cost->mean_us, 2);
    cost->deviation_us = runs > 1 ? sqrt(squares / (runs - 1)) : 0;
}

static void add_step(heft_cli *cli, heft_profile *profile, heft_cost *step, int runs)
{
    heft_cost *total = find_operator(cli, profile, step->op, runs);
    for (int i = 0; i < runs; i++)
        total->samples[i] += step->samples[i];
    find_spread(step, runs);
    step->us = heft_quantile(step->samples, runs, 0.5); /* last, since it sorts them */
    total->us += step->us;
    total->operations += step->operations;
    total->calls += step->calls;

    profile->steps = heft_cli_grow(cli, profile->steps, profile->step_count, sizeof *step);
    profile->steps[profile->step_count++] = *step;
    profile->total_us += step->us;
    if (strcmp(step->op, "Reorder") == 0 || strcmp(step->op, "Copy") == 0)
        profile->copies_us += step->us;
}

static int slowest_first(const void *first, const void *second)
{
    double a = ((const heft_cost *)first)->us;
    double b = ((const heft_cost *)second)->us;
    return (a < b) - (a > b);
}

heft_status heft_profile_take(heft_cli *cli, int runs, heft_profile *profile)
{
    watcher self = {
        .cli = cli, .runs = runs, .by_node = {.arena = &cli->arena}, .end = &self.first};
    heft_status status = HEFT_OK;
    heft_context_watch_steps(cli->context, &(heft_step_watcher){watch_step, &self});
    for (; status == HEFT_OK && self.run < runs; self.run++)
        status = heft_context_run(cli->context, cli->error);
    heft_context_watch_steps(cli->context, NULL);

    *profile = (heft_profile){0};
    for (watched_step *step = self.first; step; step = step->next)
        add_step(cli, profile, &step->cost, runs);
    for (int i = 0; i < profile->operator_count; i++)
        find_spread(&profile->operators[i], runs);
    if (profile->operators)
        qsort(profile->operators, (size_t)profile->operator_count, sizeof(heft_cost),
              slowest_first);
    return status;
}

/* ---- Reporting ---- */

static double gigaflops(const heft_cost *cost)
{
    return cost->us > 0 ? cost->operations / cost->us / 1e3 : 0;
}

static void print_figures(const heft_profile *profile, const heft_cost *cost)
{
    double share = profile->total_us > 0 ? 100 * cost->us / profile->total_us : 0;
    heft_print("%10.1f %10.1f %9.1f %5.1f%% %8.1f %6d  ", cost->us, cost->mean_us,
               cost->deviation_us, share, gigaflops(cost), cost->calls);
}

static void print_shapes(const heft_cost *step)
{
    for (int i = 0; i < step->shape_count; i++) {
        const heft_array *shape = &step->shapes[i];
        fputs(i == step->shape_count - 1 ? " -> " : " ", stdout);
        for (int axis = 0; axis < shape->rank; axis++)
            heft_print("%s%" PRId64, axis ? "x" : "", shape->dims[axis]);
        if (shape->rank == 0)
            fputs("scalar", stdout);
    }
}

void heft_profile_print(const heft_profile *profile)
{
    const char *figures = " median us       mean deviation  share  GFLOP/s  calls  ";
    heft_print("\n%s%-20s %-26s shapes (node)\n", figures, "operator", "kernel");
    for (int i = 0; i < profile->step_count; i++) {
        const heft_cost *step = &profile->steps[i];
        print_figures(profile, step);
        heft_print("%-20s %-26s", step->op, step->kernel);
        print_shapes(step);
        heft_print(" (%s)\n", step->node);
    }
    heft_print("\n%soperator\n", figures);
    for (int i = 0; i < profile->operator_count; i++) {
        print_figures(profile, &profile->operators[i]);
        heft_print("%s\n", profile->operators[i].op);
    }
}

static json_t *cost_json(const heft_cost *cost)
{
    json_t *item = json_pack("{so sf sf sf sf si}", "op", heft_report_text(cost->op), "us",
                             cost->us, "mean_us", cost->mean_us, "deviation_us", cost->deviation_us,
                             "gflops", gigaflops(cost), "calls", cost->calls);
    if (!cost->node)
        return item;
    json_t *shapes = json_array();
    for (int i = 0; i < cost->shape_count; i++)
        json_array_append_new(shapes, heft_report_shape(&cost->shapes[i]));
    json_object_set_new(item, "node", heft_report_text(cost->node));
    json_object_set_new(item, "kernel", json_string(cost->kernel));
    json_object_set_new(item, "shapes", shapes);
    return item;
}

static json_t *costs_json(const heft_cost *costs, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, cost_json(&costs[i]));
    return list;
}

void heft_profile_add_json(const heft_profile *profile, json_t *report)
{
    json_object_set_new(report, "steps", costs_json(profile->steps, profile->step_count));
    json_object_set_new(report, "operators",
                        costs_json(profile->operators, profile->operator_count));
}
