#include "schedule/refine.h"

#include <string.h>

#include "base/numbers/arith.h"
#include "base/numbers/random.h"

enum {
    /* Effort grows with the square of the choices, up to a limit that takes some 20 ms. */
    EFFORT_FOR_EACH_PAIR_OF_CHOICES = 800,
    MOST_EFFORT = 1600000,

    /* How much worse a draft may be at first, in shares of the makespan for one task. With fewer
     * trials for each task there is less time to recover, and so less slack. */
    FULL_SLACK = 4,
    TRIALS_FOR_FULL_SLACK = 800,
    ROUNDS = 4,

    NEARBY = 8, /* positions in the order */
    LARGEST_STAGE = 64,
    LONGEST_PATH_BITS = 5
};

/* Of drafts that end together, the one with less work has more room to improve. */
static const double BUSY_TIME_WEIGHT = 0.02;

typedef struct refiner {
    const heft_problem *problem;
    const heft_cost_graph *graph;
    heft_simulator *simulator;
    uint64_t random;

    heft_draft current;
    int *positions; /* of each task in the current order */
    int *critical_path;
    int critical_count;

    heft_draft trial;
    heft_wishes wishes; /* for the trial, if has_wishes */
    int *wished;
    bool has_wishes;

    int *stages; /* for each task; those between a fork and its join have the same */
} refiner;

static int draw(refiner *state, int count)
{
    return (int)heft_random_between(&state->random, 0, count - 1);
}

/* Only a change to the critical path gains at once, but one elsewhere can make way for it. */
static int draw_task(refiner *state)
{
    if (state->critical_count && draw(state, 3))
        return state->critical_path[draw(state, state->critical_count)];
    return draw(state, state->graph->task_count);
}

static int draw_nearby_task(refiner *state, int task)
{
    int64_t first = heft_max(state->positions[task] - NEARBY, 0);
    int64_t last = heft_min(state->positions[task] + NEARBY, state->graph->task_count - 1);
    return state->current.order[heft_random_between(&state->random, first, last)];
}

/* One that can run the task, and is not its own unless no other can. */
static int draw_processor(refiner *state, int task)
{
    int count = state->graph->processor_count;
    int own = state->current.processors[task];
    int choice = own;
    int seen = 0;
    for (int processor = 0; processor < count; processor++)
        if (processor != own && heft_can_run(state->graph, task, processor) &&
            draw(state, ++seen) == 0)
            choice = processor;
    return choice;
}

/* False if that changes nothing. */
static bool assign(refiner *state, int task, int processor)
{
    if (state->trial.processors[task] == processor || !heft_can_run(state->graph, task, processor))
        return false;
    state->trial.processors[task] = processor;
    return true;
}

/* ---- Changes. Each alters the trial around a task, or returns false. ---- */

typedef bool change(refiner *state, int task);

static bool move_task(refiner *state, int task)
{
    return assign(state, task, draw_processor(state, task));
}

/* To anywhere between its last parent and its first child. */
static bool reorder_task(refiner *state, int task)
{
    if (state->simulator->sequential)
        return false;
    const heft_task_ties *ties = &state->problem->ties[task];
    int64_t first = 0;
    int64_t last = state->graph->task_count - 1;
    for (int i = 0; i < ties->parents.count; i++)
        first = heft_max(first, state->positions[ties->parents.items[i]] + 1);
    for (int i = 0; i < ties->children.count; i++)
        last = heft_min(last, state->positions[ties->children.items[i]] - 1);

    int from = state->positions[task];
    int to = (int)heft_random_between(&state->random, first, last);
    int *order = state->trial.order;
    if (to < from)
        memmove(order + to + 1, order + to, (size_t)(from - to) * sizeof *order);
    else
        memmove(order + from, order + from + 1, (size_t)(to - from) * sizeof *order);
    order[to] = task;
    return to != from;
}

static bool move_and_reorder_task(refiner *state, int task)
{
    return move_task(state, task) && reorder_task(state, task);
}

static bool swap_processors(refiner *state, int task)
{
    int other = draw_nearby_task(state, task);
    return assign(state, task, state->current.processors[other]) &&
           assign(state, other, state->current.processors[task]);
}

/* The task's only child, if it is that one's only parent; otherwise HEFT_NO_TASK. */
static int next_in_chain(const heft_problem *problem, int task)
{
    heft_indexes children = problem->ties[task].children;
    if (children.count == 1 && problem->ties[children.items[0]].parents.count == 1)
        return children.items[0];
    return HEFT_NO_TASK;
}

static int first_in_chain(const heft_problem *problem, int task)
{
    for (;;) {
        heft_indexes parents = problem->ties[task].parents;
        if (parents.count != 1 || next_in_chain(problem, parents.items[0]) != task)
            return task;
        task = parents.items[0];
    }
}

static bool move_chain(refiner *state, int task)
{
    int processor = draw_processor(state, task);
    bool has_changed = false;
    for (int link = first_in_chain(state->problem, task); link != HEFT_NO_TASK;
         link = next_in_chain(state->problem, link))
        has_changed |= assign(state, link, processor);
    return has_changed;
}

/* Two branches may gain from running side by side, where neither gains from moving alone. */
static bool move_two_chains(refiner *state, int task)
{
    return move_chain(state, task) && move_chain(state, draw_nearby_task(state, task));
}

/* Takes along a line of its descendants or of its ancestors, through forks and joins. */
static bool move_path(refiner *state, int task)
{
    int processor = draw_processor(state, task);
    bool goes_down = draw(state, 2);
    bool has_changed = assign(state, task, processor);
    for (int left = 1 + draw(state, 1 << draw(state, LONGEST_PATH_BITS + 1)); left > 0; left--) {
        const heft_task_ties *ties = &state->problem->ties[task];
        heft_indexes next = goes_down ? ties->children : ties->parents;
        if (!next.count)
            break;
        task = next.items[draw(state, next.count)];
        has_changed |= assign(state, task, processor);
    }
    return has_changed;
}

/* Places the task's stage afresh, often without the task's processor. That is how branches come to
 * share the cores, though each alone would finish soonest on all of them. */
static bool reopen_stage(refiner *state, int task)
{
    int reach = draw(state, 2) ? LARGEST_STAGE : 1 + draw(state, NEARBY);
    int64_t first = heft_max(state->positions[task] - reach, 0);
    int64_t last = heft_min(state->positions[task] + reach, state->graph->task_count - 1);
    memcpy(state->wished, state->current.processors,
           (size_t)state->graph->task_count * sizeof *state->wished);
    int opened = 0;
    for (int64_t position = first; position <= last; position++) {
        int other = state->current.order[position];
        if (state->stages[other] == state->stages[task]) {
            state->wished[other] = HEFT_SOONEST;
            opened++;
        }
    }
    state->wishes.shunned = draw(state, 2) ? state->current.processors[task] : HEFT_NO_PROCESSOR;
    state->has_wishes = true;
    return opened > 1;
}

static change *const changes[] = {
    move_task,       reorder_task, move_and_reorder_task, swap_processors, move_chain,
    move_two_chains, move_path,    reopen_stage,
};

/* ---- The search ---- */

/* A task that no datum passes by is a stage of its own. */
static void find_stages(refiner *state)
{
    int reach = 0;
    int stage = 0;
    for (int position = 0; position < state->graph->task_count; position++) {
        int task = state->current.order[position];
        heft_indexes children = state->problem->ties[task].children;
        bool is_alone = reach <= position && children.count;
        state->stages[task] = stage + is_alone;
        stage += 2 * is_alone;
        for (int i = 0; i < children.count; i++)
            reach = (int)heft_max(reach, state->positions[children.items[i]]);
    }
}

/* The draft must be the last one simulated. */
static void adopt(refiner *state, const heft_draft *draft)
{
    heft_draft_copy(&state->current, draft, state->problem);
    for (int position = 0; position < state->graph->task_count; position++)
        state->positions[draft->order[position]] = position;
    state->critical_count = heft_critical_path(state->simulator, state->critical_path);
}

static double score(const heft_draft *draft)
{
    return draft->makespan + BUSY_TIME_WEIGHT * draft->busy_time;
}

/* Makes one change, and keeps it if it costs no more than `slack`. */
static void try_change(refiner *state, double slack, heft_draft *best)
{
    heft_draft *trial = &state->trial;
    heft_draft_copy(trial, &state->current, state->problem);
    state->has_wishes = false;
    state->simulator->effort += 4 + state->graph->task_count / 32;
    change *chosen = changes[draw(state, HEFT_COUNT(changes))];
    if (!chosen(state, draw_task(state)))
        return;

    double limit = score(&state->current) + slack;
    heft_simulate(state->simulator, trial, state->has_wishes ? &state->wishes : NULL, limit);
    if (heft_draft_beats(trial, best))
        heft_draft_copy(best, trial, state->problem);
    if (score(trial) <= limit)
        adopt(state, trial);
}

/* Starts from the best draft so far, with a slack that shrinks to nothing. */
static void run_round(refiner *state, int64_t effort, heft_draft *best)
{
    heft_simulator *simulator = state->simulator;
    int64_t begin = simulator->effort;
    heft_simulate(simulator, best, NULL, INFINITY);
    adopt(state, best);
    find_stages(state);

    double count = state->graph->task_count;
    double trials = (double)effort / (double)(simulator->effort - begin);
    double most_slack = FULL_SLACK * best->makespan / count;
    most_slack *= heft_sooner(1, trials / (count * TRIALS_FOR_FULL_SLACK));
    while (simulator->effort < begin + effort) {
        double left = 1 - (double)(simulator->effort - begin) / (double)effort;
        try_change(state, most_slack * left * heft_random_unit(&state->random), best);
    }
}

/* How many ways there are to put one task on one processor. */
static int64_t count_choices(const heft_cost_graph *graph)
{
    int64_t choices = 0;
    for (int task = 0; task < graph->task_count; task++)
        for (int processor = 0; processor < graph->processor_count; processor++)
            choices += heft_can_run(graph, task, processor);
    return choices;
}

bool heft_refine(heft_simulator *simulator, heft_draft *best)
{
    const heft_problem *problem = simulator->problem;
    size_t count = (size_t)problem->graph->task_count;
    if (count == 0)
        return true;
    refiner state = {
        .problem = problem,
        .graph = problem->graph,
        .simulator = simulator,
        .positions = heft_arena_alloc(problem->arena, count, sizeof(int)),
        .critical_path = heft_arena_alloc(problem->arena, count, sizeof(int)),
        .wished = heft_arena_alloc(problem->arena, count, sizeof(int)),
        .stages = heft_arena_alloc(problem->arena, count, sizeof(int)),
    };
    state.wishes.processors = state.wished;
    if (!heft_draft_init(&state.current, problem) || !heft_draft_init(&state.trial, problem) ||
        problem->arena->failed)
        return false;

    int64_t choices = heft_min(count_choices(problem->graph), MOST_EFFORT);
    int64_t effort = heft_min(EFFORT_FOR_EACH_PAIR_OF_CHOICES * choices * choices, MOST_EFFORT);
    for (int round = 0; round < ROUNDS; round++)
        run_round(&state, effort / ROUNDS, best);
    return true;
}
