/* heft simulate: schedules a cost graph, and runs nothing. */
#include <stdio.h>
#include <string.h>

#include "base/system/file.h"
#include "support/report.h"

static void print_tasks(heft_cli *cli, const heft_simulation *result)
{
    int width = (int)strlen("Processor");
    for (int i = 0; i < result->processors.count; i++) {
        const char *shown = heft_escaped(&cli->arena, result->processors.items[i]);
        width = (int)heft_max(width, (int64_t)strlen(shown));
    }
    heft_print("\n%12s %12s  %-*s  Task (* on the critical path)\n", "Start", "Finish", width,
               "Processor");
    for (int i = 0; i < result->task_count; i++) {
        const heft_simulated_task *task = &result->tasks[i];
        heft_print("%12.8g %12.8g  %-*s  %c %d", task->start, task->finish, width,
                   heft_escaped(&cli->arena, task->processor), task->is_critical ? '*' : ' ',
                   task->number);
        if (task->name)
            heft_print(" %s", heft_escaped(&cli->arena, task->name));
        putchar('\n');
    }
}

static void print_copies(heft_cli *cli, const heft_simulation *result)
{
    heft_print("\n%12s %12s  %12s  Copy\n", "Start", "Finish", "Bytes");
    for (int i = 0; i < result->copy_count; i++) {
        const heft_simulated_copy *copy = &result->copies[i];
        heft_print("%12.8g %12.8g  %12lld  datum %s, from memory %s to %s\n", copy->start,
                   copy->finish, (long long)copy->bytes, heft_escaped(&cli->arena, copy->datum),
                   heft_escaped(&cli->arena, copy->from), heft_escaped(&cli->arena, copy->to));
    }
}

static void print_text(heft_cli *cli, const char *scheduler, const heft_simulation *result)
{
    heft_print("Makespan %.8g by %s: %d task%s on %d processor%s%s\n", result->makespan, scheduler,
               result->task_count, heft_plural((size_t)result->task_count),
               result->processors.count, heft_plural((size_t)result->processors.count),
               result->is_sequential ? ", one at a time" : "");
    if (result->task_count)
        print_tasks(cli, result);
    if (result->copy_count)
        print_copies(cli, result);
}

static heft_status simulate(heft_cli *cli)
{
    const char *path = cli->operands.items[0];
    heft_settings settings;
    HEFT_TRY(heft_settings_resolve(cli->options, &cli->arena, &settings, cli->error));
    const char *scheduler = heft_scheduler_name((heft_scheduler)settings.scheduler);

    heft_file file;
    HEFT_TRY(heft_file_read(strcmp(path, "-") ? path : "/dev/stdin", &file, cli->error));
    heft_simulation result;
    heft_status status = heft_simulate_cost_file((const char *)file.bytes, file.size, &settings,
                                                 &cli->arena, &result, cli->error);
    heft_file_close(&file);
    if (status != HEFT_OK)
        return heft_within(cli->error, status, "'%s'", path);

    if (cli->json) {
        json_t *report = json_pack("{ss}", "scheduler", scheduler);
        json_object_update(report, result.json);
        heft_report_print(report);
    } else {
        print_text(cli, scheduler, &result);
    }
    json_decref(result.json);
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
