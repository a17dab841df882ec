#include <math.h>

#include "base/numbers/random.h"
#include "check.h"
#include "schedules.h"

static int between(uint64_t *seed, int low, int high)
{
    return (int)heft_random_between(seed, low, high);
}

static bool one_in(uint64_t *seed, int count)
{
    return between(seed, 1, count) == 1;
}

static void *allocate(heft_arena *arena, int count, size_t size)
{
    void *memory = heft_arena_alloc(arena, (size_t)count, size);
    assert_non_null(memory);
    return memory;
}

heft_cost_graph random_textbook_graph(uint64_t *seed, int task_count, int processor_count,
                                      heft_arena *arena)
{
    static const heft_cost_memory host = {"host", HEFT_UNLIMITED_BYTES};
    static const int dearest_edges[] = {4, 20, 40, 80, 200};
    heft_cost_task *tasks = allocate(arena, task_count, sizeof *tasks);
    heft_cost_datum *edges = allocate(arena, task_count * task_count, sizeof *edges);
    int *numbers = allocate(arena, task_count, sizeof *numbers);
    int dearest_edge = dearest_edges[between(seed, 0, 4)];
    int sparseness = between(seed, 2, 6);
    int edge_count = 0;
    for (int task = 0; task < task_count; task++) {
        double *costs = allocate(arena, processor_count, sizeof *costs);
        int usual = between(seed, 4, 36);
        for (int processor = 0; processor < processor_count; processor++)
            costs[processor] = between(seed, usual / 3, usual * 5 / 3);
        tasks[task].costs = costs;
        numbers[task] = task;
        for (int parent = 0; parent < task; parent++)
            if (one_in(seed, sparseness))
                edges[edge_count++] = (heft_cost_datum){
                    .producer = parent,
                    .destination = HEFT_NO_MEMORY,
                    .readers = &numbers[task],
                    .reader_count = 1,
                    .handover = between(seed, 0, dearest_edge),
                };
    }
    return (heft_cost_graph){
        .memories = &host,
        .processors = allocate(arena, processor_count, sizeof(heft_cost_processor)),
        .tasks = tasks,
        .data = edges,
        .memory_count = 1,
        .processor_count = processor_count,
        .task_count = task_count,
        .datum_count = edge_count,
    };
}

static double random_time(uint64_t *seed, double longest)
{
    return one_in(seed, 8) ? 0 : longest * heft_random_unit(seed);
}

static heft_cost_link random_link(uint64_t *seed)
{
    double latency = random_time(seed, 4);
    return (heft_cost_link){latency, one_in(seed, 8) ? INFINITY : (double)between(seed, 20, 900)};
}

/* Adds its resident bytes to a memory where it can run. */
static heft_cost_task random_task(uint64_t *seed, const heft_cost_graph *graph,
                                  heft_cost_memory *memories, heft_arena *arena)
{
    double *costs = allocate(arena, graph->processor_count, sizeof *costs);
    int capable = between(seed, 0, graph->processor_count - 1);
    for (int processor = 0; processor < graph->processor_count; processor++)
        costs[processor] =
            processor != capable && one_in(seed, 5) ? INFINITY : random_time(seed, 30);
    int64_t bytes = one_in(seed, 2) ? between(seed, 1, 100) : 0;
    memories[graph->processors[capable].memory].capacity += bytes;
    return (heft_cost_task){.costs = costs, .resident_bytes = bytes};
}

/* `tasks` has producers before readers, and `position` is the producer's, or -1 for an input. */
static heft_cost_datum random_datum(uint64_t *seed, const heft_cost_graph *graph, const int *tasks,
                                    int position, heft_arena *arena)
{
    heft_cost_datum datum = {.producer = HEFT_NO_TASK, .destination = HEFT_NO_MEMORY};
    if (position < 0)
        datum.home = between(seed, 0, graph->memory_count - 1);
    else
        datum.producer = tasks[position];
    if (one_in(seed, 5))
        datum.destination = between(seed, 0, graph->memory_count - 1);
    datum.bytes = one_in(seed, 8) ? 0 : between(seed, 1, 1000);
    datum.handover = one_in(seed, 4) ? random_time(seed, 5) : 0;
    datum.reader_count = position + 1 < graph->task_count ? between(seed, 0, 3) : 0;
    int *readers = allocate(arena, datum.reader_count, sizeof *readers);
    for (int i = 0; i < datum.reader_count; i++)
        readers[i] = tasks[between(seed, position + 1, graph->task_count - 1)];
    datum.readers = readers;
    return datum;
}

static void add_random_data(uint64_t *seed, heft_cost_graph *graph, heft_arena *arena)
{
    int *shuffled = allocate(arena, graph->task_count, sizeof *shuffled);
    for (int task = 0; task < graph->task_count; task++) {
        int place = between(seed, 0, task);
        shuffled[task] = shuffled[place];
        shuffled[place] = task;
    }
    heft_cost_datum *data = allocate(arena, 2 * (graph->task_count + 1), sizeof *data);
    for (int position = -1; position < graph->task_count; position++)
        for (int left = between(seed, 1, 2); left > 0; left--)
            data[graph->datum_count++] = random_datum(seed, graph, shuffled, position, arena);
    graph->data = data;
}

heft_cost_graph random_real_graph(uint64_t *seed, int task_count, int processor_count,
                                  bool is_cramped, heft_arena *arena)
{
    int memory_count = between(seed, 1, 3);
    heft_cost_memory *memories = allocate(arena, memory_count, sizeof *memories);
    heft_cost_processor *processors = allocate(arena, processor_count, sizeof *processors);
    heft_cost_task *tasks = allocate(arena, task_count, sizeof *tasks);
    heft_cost_graph graph = {
        .memories = memories,
        .processors = processors,
        .tasks = tasks,
        .memory_count = memory_count,
        .processor_count = processor_count,
        .task_count = task_count,
        .copies_take_turns = !one_in(seed, 4),
    };
    for (int i = 0; i < processor_count; i++) {
        processors[i].memory = between(seed, 0, memory_count - 1);
        processors[i].resources = one_in(seed, 3) ? 0 : (uint64_t)between(seed, 1, 7) << 61;
        processors[i].wake_up = random_time(seed, 4);
    }
    for (int i = 0; i < task_count; i++)
        tasks[i] = random_task(seed, &graph, memories, arena);
    for (int i = 0; i < memory_count; i++) {
        memories[i].upload = random_link(seed);
        memories[i].download = random_link(seed);
        memories[i].capacity += between(seed, 0, 100);
        if (!is_cramped || one_in(seed, 4))
            memories[i].capacity = HEFT_UNLIMITED_BYTES;
    }
    add_random_data(seed, &graph, arena);
    return graph;
}
