#include "schedule/regions.h"

#include "base/numbers/arith.h"

/* A task on the source's side of the cut stays, and one on the sink's side moves. One that cannot
 * move stands as the source itself, and one that is there already as the sink. */
enum {
    STAYS = HEFT_CUT_SOURCE,
    MOVES = HEFT_CUT_SINK
};

enum {
    LEAST_EFFORT = 1000000,
    EFFORT_FOR_EACH_READ = 300,
    MOST_EFFORT = 5000000,
    RENT_TRIALS = 8
};

typedef struct expansion {
    const heft_problem *problem;
    const heft_cost_graph *graph;
    heft_network *network;
    const int *processors; /* where the tasks are */
    int target;            /* the processor that they may move to */
    int target_memory;
    int *members;
    int member_count;
} expansion;

bool heft_regions_init(heft_regions *regions, const heft_problem *problem)
{
    const heft_cost_graph *graph = problem->graph;
    size_t tasks = (size_t)graph->task_count;
    size_t readers = 0;
    for (int i = 0; i < graph->datum_count; i++)
        readers += (size_t)graph->data[i].reader_count + 1;
    /* A task has a node and two terms. A datum has three terms, and one for each reader at most. */
    size_t nodes = 3 * tasks + 3 * (size_t)graph->datum_count + readers;
    int64_t effort = LEAST_EFFORT + EFFORT_FOR_EACH_READ * (int64_t)problem->read_count;
    *regions = (heft_regions){
        .problem = problem,
        .members = heft_arena_alloc(problem->arena, readers, sizeof(int)),
        .effort_limit = heft_min(effort, MOST_EFFORT),
    };
    return regions->members &&
           heft_network_init(&regions->network, problem->arena, nodes, nodes + 8 * readers) &&
           heft_simulator_init(&regions->simulator, problem, true) &&
           heft_draft_init(&regions->trial, problem) &&
           heft_draft_init(&regions->best_trial, problem);
}

/* ---- Terms of the sum ---- */

static void add_member(expansion *move, int node)
{
    move->members[move->member_count++] = node;
}

/* Drops the members that stand as `never`. If one stands as `always`, it alone is kept. */
static void simplify_members(expansion *move, int never, int always)
{
    int count = 0;
    for (int i = 0; i < move->member_count; i++) {
        if (move->members[i] == always) {
            move->members[0] = always;
            move->member_count = 1;
            return;
        }
        if (move->members[i] != never)
            move->members[count++] = move->members[i];
    }
    move->member_count = count;
}

/* Charges `cost` once if `node` stays and any member moves. Empties the members. */
static void charge_if_any_moves(expansion *move, int node, double cost)
{
    simplify_members(move, STAYS, MOVES);
    if (move->member_count == 1) {
        heft_network_add_arc(move->network, node, move->members[0], cost);
    } else if (move->member_count > 1 && cost > 0 && node != MOVES) {
        int any = heft_network_add_node(move->network);
        heft_network_add_arc(move->network, node, any, cost);
        for (int i = 0; i < move->member_count; i++)
            heft_network_add_arc(move->network, any, move->members[i], INFINITY);
    }
    move->member_count = 0;
}

/* Charges `cost` once if `node` moves and any member stays. Empties the members. */
static void charge_if_any_stays(expansion *move, int node, double cost)
{
    simplify_members(move, MOVES, STAYS);
    if (move->member_count == 1) {
        heft_network_add_arc(move->network, move->members[0], node, cost);
    } else if (move->member_count > 1 && cost > 0 && node != STAYS) {
        int any = heft_network_add_node(move->network);
        heft_network_add_arc(move->network, any, node, cost);
        for (int i = 0; i < move->member_count; i++)
            heft_network_add_arc(move->network, move->members[i], any, INFINITY);
    }
    move->member_count = 0;
}

static int node_of(const expansion *move, int task)
{
    if (move->processors[task] == move->target)
        return MOVES;
    return heft_can_run(move->graph, task, move->target) ? HEFT_CUT_FIRST_NODE + task : STAYS;
}

static bool is_in_target_memory(const expansion *move, int task)
{
    return move->graph->processors[move->processors[task]].memory == move->target_memory;
}

/* A place where a datum is made or needed. Its node moves if it ends in the target's memory. */
typedef struct site {
    int memory;
    int node;
} site;

static site site_at(const expansion *move, int task, int memory_if_none)
{
    site place = {memory_if_none, STAYS};
    if (task != HEFT_NO_TASK)
        place = (site){move->graph->processors[move->processors[task]].memory, node_of(move, task)};
    if (place.memory == move->target_memory)
        place.node = MOVES;
    return place;
}

/* Adds the datum's readers and its destination. With a memory, those outside it stand as MOVES. */
static void add_consumers(expansion *move, const heft_cost_datum *datum, int memory)
{
    int count = datum->reader_count + (datum->destination != HEFT_NO_MEMORY);
    for (int i = 0; i < count; i++) {
        int task = i < datum->reader_count ? datum->readers[i] : HEFT_NO_TASK;
        site place = site_at(move, task, datum->destination);
        add_member(move, memory == HEFT_NO_MEMORY || place.memory == memory ? place.node : MOVES);
    }
}

static void charge_copies(expansion *move, const heft_cost_datum *datum)
{
    const heft_cost_graph *graph = move->graph;
    int64_t bytes = datum->bytes;
    site origin = site_at(move, datum->producer, datum->home);

    add_consumers(move, datum, origin.memory);
    charge_if_any_moves(move, origin.node, heft_download_time(graph, origin.memory, bytes));
    add_consumers(move, datum, HEFT_NO_MEMORY);
    charge_if_any_moves(move, origin.node, heft_upload_time(graph, move->target_memory, bytes));
    add_consumers(move, datum, HEFT_NO_MEMORY);
    charge_if_any_stays(move, origin.node, heft_download_time(graph, move->target_memory, bytes));

    for (int memory = 0; memory < graph->memory_count; memory++) {
        if (memory == HEFT_HOST_MEMORY || memory == move->target_memory)
            continue;
        add_consumers(move, datum, memory);
        charge_if_any_stays(move, memory == origin.memory ? origin.node : MOVES,
                            heft_upload_time(graph, memory, bytes));
    }
}

static void charge_handover(expansion *move, int producer, int reader, double cost)
{
    int from = node_of(move, producer);
    int to = node_of(move, reader);
    bool are_together = move->processors[producer] == move->processors[reader];
    heft_network_add_arc(move->network, from, are_together ? to : MOVES, cost);
    heft_network_add_arc(move->network, to, from, cost);
}

static void charge_waits(expansion *move, int task)
{
    const heft_cost_graph *graph = move->graph;
    const heft_task_ties *ties = &move->problem->ties[task];
    int processor = move->processors[task];
    for (int i = 0; i < ties->inputs.count; i++) {
        const heft_cost_datum *datum = &graph->data[ties->inputs.items[i]];
        if (datum->producer != HEFT_NO_TASK)
            charge_handover(move, datum->producer, task, datum->handover);
    }
    for (int i = 0; i < ties->parents.count; i++) {
        int parent = ties->parents.items[i];
        add_member(move, move->processors[parent] == processor ? node_of(move, parent) : MOVES);
    }
    charge_if_any_moves(move, node_of(move, task), graph->processors[processor].wake_up);
    for (int i = 0; i < ties->parents.count; i++)
        add_member(move, node_of(move, ties->parents.items[i]));
    charge_if_any_stays(move, node_of(move, task), graph->processors[move->target].wake_up);
}

/* `rent` is a time for each resident byte that enters the target's memory. */
static void charge_task(expansion *move, int task, double rent)
{
    const heft_cost_task *costed = &move->graph->tasks[task];
    int node = node_of(move, task);
    if (node < HEFT_CUT_FIRST_NODE)
        return;
    double loss = costed->costs[move->target] - costed->costs[move->processors[task]];
    if (!is_in_target_memory(move, task))
        loss += rent * (double)costed->resident_bytes;
    if (loss > 0)
        heft_network_add_arc(move->network, STAYS, node, loss);
    else
        heft_network_add_arc(move->network, node, MOVES, -loss);
}

/* ---- Moves ---- */

bool heft_regions_are_spent(const heft_regions *regions)
{
    return regions->network.effort >= regions->effort_limit;
}

/* Moves the tasks on the sink's side, in order. Where the memory is full it gives false, and leaves
 * the rest: a region that is cut short needs few more copies. */
static bool follow_cut(const expansion *move, int *processors)
{
    const heft_cost_graph *graph = move->graph;
    int64_t room = graph->memories[move->target_memory].capacity;
    for (int task = 0; task < graph->task_count; task++)
        if (is_in_target_memory(move, task))
            room -= graph->tasks[task].resident_bytes;
    for (int position = 0; position < graph->task_count; position++) {
        int task = move->problem->order[position];
        if (!heft_network_is_with_sink(move->network, node_of(move, task)))
            continue;
        if (!is_in_target_memory(move, task))
            room -= graph->tasks[task].resident_bytes;
        if (room < 0)
            return false;
        processors[task] = move->target;
    }
    return true;
}

/* Keeps the result in best_trial if it is better. False if only a part of it fits. */
static bool try_expansion(heft_regions *regions, const heft_draft *draft, int target, double rent)
{
    const heft_cost_graph *graph = regions->problem->graph;
    heft_network *network = &regions->network;
    expansion move = {
        .problem = regions->problem,
        .graph = graph,
        .network = network,
        .processors = draft->processors,
        .target = target,
        .target_memory = graph->processors[target].memory,
        .members = regions->members,
    };
    heft_network_clear(network);
    for (int task = 0; task < graph->task_count; task++)
        heft_network_add_node(network);
    for (int task = 0; task < graph->task_count; task++) {
        charge_task(&move, task, rent);
        charge_waits(&move, task);
    }
    for (int datum = 0; datum < graph->datum_count; datum++)
        if (graph->data[datum].bytes)
            charge_copies(&move, &graph->data[datum]);
    network->effort += 4 * ((int64_t)graph->task_count + regions->problem->read_count);
    heft_network_cut(network, regions->effort_limit);

    heft_draft *trial = &regions->trial;
    heft_draft_copy(trial, draft, regions->problem);
    bool fits = follow_cut(&move, trial->processors);
    heft_simulate(&regions->simulator, trial, NULL, INFINITY);
    if (trial->makespan < regions->best_trial.makespan)
        heft_draft_copy(&regions->best_trial, trial, regions->problem);
    return fits;
}

/* What the trial's moved tasks gain for each resident byte, copies apart. */
static double gain_for_each_byte(const heft_regions *regions, const heft_draft *draft)
{
    const heft_cost_graph *graph = regions->problem->graph;
    double gain = 0;
    int64_t bytes = 0;
    for (int task = 0; task < graph->task_count; task++) {
        const double *costs = graph->tasks[task].costs;
        if (regions->trial.processors[task] != draft->processors[task]) {
            gain += costs[draft->processors[task]] - costs[regions->trial.processors[task]];
            bytes += graph->tasks[task].resident_bytes;
        }
    }
    return (gain > 0 ? gain : draft->makespan) / (double)heft_max(bytes, 1);
}

/* Where too much would move, searches for the lowest rent that keeps enough of it away. */
static void expand(heft_regions *regions, const heft_draft *draft, int target)
{
    if (try_expansion(regions, draft, target, 0))
        return;
    regions->was_limited = true;
    double too_low = 0;
    double enough = INFINITY;
    double rent = gain_for_each_byte(regions, draft);
    for (int i = 0; i < RENT_TRIALS && !heft_regions_are_spent(regions); i++) {
        if (try_expansion(regions, draft, target, rent))
            enough = rent;
        else
            too_low = rent;
        rent = enough == INFINITY ? 4 * rent : (too_low + enough) / 2;
    }
}

void heft_regions_move(heft_regions *regions, heft_draft *draft)
{
    int count = regions->problem->graph->processor_count;
    heft_simulate(&regions->simulator, draft, NULL, INFINITY);
    heft_draft_copy(&regions->best_trial, draft, regions->problem);
    int settled = 0;
    for (int target = 0; settled < count && !heft_regions_are_spent(regions);
         target = (target + 1) % count) {
        expand(regions, draft, target);
        settled = regions->best_trial.makespan < draft->makespan ? 1 : settled + 1;
        heft_draft_copy(draft, &regions->best_trial, regions->problem);
    }
    regions->was_limited |= heft_regions_are_spent(regions);
}
