/* Decides where and when each task of a cost graph runs. This is arithmetic only: a task may stand
 * for a step and a datum for a tensor, but nothing here knows either.
 *
 * Indexes count from 0, though messages and files count from 1. Times are in any one unit. The
 * same graph always gives the same schedule. Graphs are only borrowed. */
#ifndef HEFT_SCHEDULE_SCHEDULE_H
#define HEFT_SCHEDULE_SCHEDULE_H

#include "options/options.h"

enum {
    HEFT_HOST_MEMORY = 0,
    HEFT_NO_MEMORY = -1,
    HEFT_NO_TASK = -1
};

#define HEFT_UNLIMITED_BYTES INT64_MAX

/* A copy takes latency + bytes / bandwidth. */
typedef struct heft_cost_link {
    double latency;
    double bandwidth; /* bytes in a unit of time; may be INFINITY */
} heft_cost_link;

/* The first memory is the host's, and its links are not used. A copy between two others is a
 * download and then an upload, and leaves the datum on the host as well. */
typedef struct heft_cost_memory {
    const char *name;        /* every name here is for people, and may be NULL */
    int64_t capacity;        /* for the tasks' resident bytes, or HEFT_UNLIMITED_BYTES */
    heft_cost_link upload;   /* from the host */
    heft_cost_link download; /* to the host */
} heft_cost_memory;

/* Runs one task at a time, to its end. */
typedef struct heft_cost_processor {
    const char *name;
    int memory;

    /* Two processors with a bit in common never run at once. So all the cores might be 3, their
     * halves 1 and 2, and a GPU 0. */
    uint64_t resources;

    /* How long a task here waits, once a datum from another processor is in its memory. */
    double wake_up;
} heft_cost_processor;

typedef struct heft_cost_task {
    const char *name;
    const double *costs;    /* on each processor; INFINITY where it cannot or may not run */
    int64_t resident_bytes; /* weights: they stay in its processor's memory, and are not copied */
} heft_cost_task;

/* Makes its readers wait for its producer, and is copied once to each memory that needs it.
 * A datum of no bytes is never copied, so an edge of the textbook model is a datum with one reader,
 * no bytes, and the edge's cost as its handover. */
typedef struct heft_cost_datum {
    const char *name;
    int producer;       /* a task, or HEFT_NO_TASK for an input of the graph */
    int home;           /* for an input: the memory that holds it from the start */
    int destination;    /* for an output: the memory it must reach; otherwise HEFT_NO_MEMORY */
    const int *readers; /* tasks; repeats count once */
    int reader_count;
    int64_t bytes;
    double handover; /* a further wait for each reader that is not on the producer's processor */
} heft_cost_datum;

typedef struct heft_cost_graph {
    const heft_cost_memory *memories; /* at least the host's */
    const heft_cost_processor *processors;
    const heft_cost_task *tasks; /* in any order, though ties go to the earlier */
    const heft_cost_datum *data;
    int memory_count;
    int processor_count;
    int task_count;
    int datum_count;

    /* Each link carries one copy at a time; the two directions are two links. */
    bool copies_take_turns;

    /* Nothing overlaps: the makespan is the sum of the tasks, copies and handovers, and of one
     * wake-up for each task that reads from another processor. The tasks keep their order, if it
     * has producers before readers. */
    bool sequential;
} heft_cost_graph;

typedef struct heft_scheduled_task {
    int processor;
    double start;
    double finish;
} heft_scheduled_task;

typedef struct heft_scheduled_copy {
    int datum;
    int from; /* memories, of which one is the host's */
    int to;
    double start;
    double finish;
} heft_scheduled_copy;

typedef struct heft_schedule {
    double makespan;             /* when the last task or copy ends */
    heft_scheduled_task *tasks;  /* indexed as the graph's are */
    int *order;                  /* every task, by start, and producers before readers */
    heft_scheduled_copy *copies; /* by start */
    int copy_count;

    /* Tasks, from first to last. Each waited for the one before it: for its datum, or for its
     * processor. The last one, or the copy of its output, ends the schedule. */
    int *critical_path;
    int critical_count;
} heft_schedule;

/* These put the schedule's arrays in `arena`. A malformed graph is HEFT_BAD_INPUT. One with a task
 * that can run nowhere, or with resident bytes that do not fit, is HEFT_UNSUPPORTED. */

/* For HEFT_SCHEDULER_FIRST, list the processors in order of preference. */
heft_status heft_schedule_graph(const heft_cost_graph *graph, heft_scheduler scheduler,
                                heft_arena *arena, heft_schedule *schedule, heft_error *error);

/* Puts each task on `processor` if it can run there and there is room, and otherwise on the first
 * processor of which that is true. */
heft_status heft_schedule_single(const heft_cost_graph *graph, int processor, heft_arena *arena,
                                 heft_schedule *schedule, heft_error *error);

/* Puts task i on processors[i], and only works out the times. */
heft_status heft_schedule_assigned(const heft_cost_graph *graph, const int *processors,
                                   heft_arena *arena, heft_schedule *schedule, heft_error *error);

#endif
