/* A cost graph that has been checked, with the indexes that the schedulers need.
 *
 * It is built once from the caller's cost graph (schedule.h), and then only read. So every
 * scheduler, and the simulator that judges their placements, works from the same facts. */
#ifndef HEFT_SCHEDULE_PROBLEM_H
#define HEFT_SCHEDULE_PROBLEM_H

#include <math.h>

#include "schedule/schedule.h"

enum {
    HEFT_NO_PROCESSOR = -1
};

typedef struct heft_indexes {
    int *items;
    int count;
} heft_indexes;

typedef struct heft_task_ties {
    heft_indexes inputs;   /* data, each once */
    heft_indexes outputs;  /* data */
    heft_indexes results;  /* those outputs that have a destination */
    heft_indexes parents;  /* tasks, once for each datum that passes between the two */
    heft_indexes children; /* likewise */
} heft_task_ties;

typedef struct heft_problem {
    const heft_cost_graph *graph;
    heft_arena *arena; /* for whatever lasts only until the schedule is found */
    heft_task_ties *ties;
    heft_indexes passed_on; /* inputs of the graph that have a destination */
    int read_count;         /* of inputs, over all tasks */
    int *order;             /* the graph's own, but with producers before readers */
    int *fallback;          /* a processor for each task, such that all resident bytes fit */
} heft_problem;

heft_status heft_problem_init(heft_problem *problem, const heft_cost_graph *graph,
                              heft_arena *arena, heft_error *error);

/* Parts of heft_problem_init. The first checks each number and index on its own. */
heft_status heft_cost_graph_check(const heft_cost_graph *graph, heft_error *error);
heft_status heft_problem_pack(heft_problem *problem, heft_error *error);

/* Appends to the message, as in "task 3 (conv1)". */
void heft_error_name(heft_error *error, const char *kind, int index, const char *name);

/* Always takes the ready task of highest priority, and the earliest of equals. With no priorities
 * all are equal. Gives how many tasks were ordered, which is fewer than all only if there is a
 * cycle, or -1 if out of memory. */
int heft_problem_sort(const heft_problem *problem, const double *priorities, int *order);

/* Adds up the resident bytes in each memory. Gives one that is too full, or HEFT_NO_MEMORY. */
int heft_overfull_memory(const heft_cost_graph *graph, const int *processors, int64_t *used);

/* From a datum's making until a task on processor `to` could start, if nothing else were going on.
 */
double heft_transit_time(const heft_cost_graph *graph, const heft_cost_datum *datum, int from,
                         int to);

/* How long the task's outputs would take to reach their destinations from the processor. */
double heft_delivery_time(const heft_problem *problem, int task, int processor);

static inline bool heft_can_run(const heft_cost_graph *graph, int task, int processor)
{
    return graph->tasks[task].costs[processor] < INFINITY;
}

static inline double heft_download_time(const heft_cost_graph *graph, int memory, int64_t bytes)
{
    const heft_cost_link *link = &graph->memories[memory].download;
    return memory == HEFT_HOST_MEMORY ? 0 : link->latency + (double)bytes / link->bandwidth;
}

static inline double heft_upload_time(const heft_cost_graph *graph, int memory, int64_t bytes)
{
    const heft_cost_link *link = &graph->memories[memory].upload;
    return memory == HEFT_HOST_MEMORY ? 0 : link->latency + (double)bytes / link->bandwidth;
}

/* Unlike fmax and fmin these are always inlined, and no time is ever NaN. */
static inline double heft_later(double a, double b)
{
    return a > b ? a : b;
}

static inline double heft_sooner(double a, double b)
{
    return a < b ? a : b;
}

#endif
