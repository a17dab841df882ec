/* heft simulate: schedules a cost graph, and runs nothing. */
#include <stdio.h>
#include <string.h>

#include "base/system/file.h"
#include "schedule/cost_file.h"
#include "support/report.h"

/* The name, fit for one line of a terminal, or else the number. */
static const char *label(heft_cli *cli, const char *name, int index)
{
    if (!name || !name[0])
        return heft_cli_format(cli, "%d", index + 1);
    return heft_escaped(&cli->arena, name);
}

static void print_tasks(heft_cli *cli, const heft_cost_graph *graph, const heft_schedule *schedule)
{
    bool *is_critical = heft_cli_alloc(cli, (size_t)graph->task_count, sizeof *is_critical);
    for (int i = 0; i < schedule->critical_count; i++)
        is_critical[schedule->critical_path[i]] = true;
    int width = (int)strlen("Processor");
    for (int i = 0; i < graph->processor_count; i++)
        width = (int)heft_max(width, (int64_t)strlen(label(cli, graph->processors[i].name, i)));

    heft_print("\n%12s %12s  %-*s  Task (* on the critical path)\n", "Start", "Finish", width,
               "Processor");
    for (int position = 0; position < graph->task_count; position++) {
        int task = schedule->order[position];
        const heft_scheduled_task *slot = &schedule->tasks[task];
        heft_print("%12.8g %12.8g  %-*s  %c %d", slot->start, slot->finish, width,
                   label(cli, graph->processors[slot->processor].name, slot->processor),
                   is_critical[task] ? '*' : ' ', task + 1);
        if (graph->tasks[task].name)
            heft_print(" %s", label(cli, graph->tasks[task].name, task));
        putchar('\n');
    }
}

static void print_copies(heft_cli *cli, const heft_cost_graph *graph, const heft_schedule *schedule)
{
    heft_print("\n%12s %12s  %12s  Copy\n", "Start", "Finish", "Bytes");
    for (int i = 0; i < schedule->copy_count; i++) {
        const heft_scheduled_copy *copy = &schedule->copies[i];
        const heft_cost_datum *datum = &graph->data[copy->datum];
        heft_print("%12.8g %12.8g  %12lld  datum %s, from memory %s to %s\n", copy->start,
                   copy->finish, (long long)datum->bytes, label(cli, datum->name, copy->datum),
                   label(cli, graph->memories[copy->from].name, copy->from),
                   label(cli, graph->memories[copy->to].name, copy->to));
    }
}

static void print_text(heft_cli *cli, const char *scheduler, const heft_cost_graph *graph,
                       const heft_schedule *schedule)
{
    heft_print("Makespan %.8g by %s: %d task%s on %d processor%s%s\n", schedule->makespan,
               scheduler, graph->task_count, heft_plural((size_t)graph->task_count),
               graph->processor_count, heft_plural((size_t)graph->processor_count),
               graph->sequential ? ", one at a time" : "");
    if (graph->task_count)
        print_tasks(cli, graph, schedule);
    if (schedule->copy_count)
        print_copies(cli, graph, schedule);
}

static heft_status simulate(heft_cli *cli)
{
    const char *path = cli->operands.items[0];
    heft_settings settings;
    HEFT_TRY(heft_settings_resolve(cli->options, &cli->arena, &settings, cli->error));
    heft_scheduler scheduler = (heft_scheduler)settings.scheduler;

    heft_file file;
    HEFT_TRY(heft_file_read(strcmp(path, "-") ? path : "/dev/stdin", &file, cli->error));
    heft_cost_graph graph;
    heft_status status = heft_cost_graph_parse((const char *)file.bytes, file.size, &settings,
                                               &cli->arena, &graph, cli->error);
    heft_file_close(&file);
    heft_schedule schedule;
    if (status == HEFT_OK)
        status = heft_schedule_graph(&graph, scheduler, &cli->arena, &schedule, cli->error);
    if (status != HEFT_OK)
        return heft_within(cli->error, status, "'%s'", path);

    if (cli->json) {
        json_t *report = json_pack("{ss}", "scheduler", heft_scheduler_name(scheduler));
        json_object_update_new(report, heft_schedule_to_json(&graph, &schedule));
        heft_report_print(report);
    } else {
        print_text(cli, heft_scheduler_name(scheduler), &graph, &schedule);
    }
    return HEFT_OK;
}

const heft_command heft_simulate_command = {
    .name = "simulate",
    .operands = "FILE",
    .summary = "Schedule a cost graph, from a JSON file or - for standard input.",
    .min_operands = 1,
    .max_operands = 1,
    .run = simulate,
};
