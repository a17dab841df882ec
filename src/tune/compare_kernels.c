/* Each candidate is first checked against the reference and timed twice. Those that are not clearly
 * beaten then take turns, so that a busy moment on the machine hits all alike. Noise only ever
 * adds time, so a candidate's time is its least. */
#include "tune/compare_kernels.h"

#include <math.h>

#include "tune/evict_cache.h"
#include "tune/sample.h"
#include "tune/trial.h"

enum {
    FEWEST_ROUNDS = 3,
    MOST_ROUNDS = 15
};

/* A run that is shorter than this is repeated, to be long enough for the clock. */
static const double shortest_timing_us = 30;

typedef struct timed_kernel {
    const heft_candidate *candidate;
    heft_trial trial;
    bool is_open; /* whether its trial is */
    double us;    /* infinite until it has been timed */
    const char *failure;
} timed_kernel;

typedef struct comparison {
    heft_tuner *tuner;
    const heft_bound_step *bound;
    heft_arena arena;
    const heft_array **inputs;
    heft_trial reference; /* holds the expected outputs */
    heft_evictor evictor;
    timed_kernel *kernels;
    int count;
    heft_error *error;
} comparison;

bool heft_is_worth_timing(const heft_candidate *candidate)
{
    return (!candidate->rejected || candidate->has_failed || candidate->has_refused) &&
           candidate->kernel != &heft_reference_kernel;
}

/* Floats are made up, so that no accident of the sample, such as a layer of zeros, hides a wrong
 * kernel. Indices, masks and whatever decides a shape have to be real. */
static bool is_made_up(const heft_node *node, int index)
{
    return heft_type_is(node->inputs[index]->type, HEFT_FLOATS) &&
           !heft_has_bit(node->op->shape_inputs, index);
}

static bool needs_real_data(const heft_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !node->inputs[i]->constant && !is_made_up(node, i))
            return true;
    return false;
}

/* Memory for an array that keeps its strides, gaps and all. */
static heft_status allocate_strided(heft_array *array, heft_arena *arena, heft_error *error)
{
    size_t before;
    char *start = heft_arena_data(arena, heft_array_span(array, &before));
    if (!start)
        return heft_out_of_memory(error);
    array->data = start + before;
    array->device = NULL;
    return HEFT_OK;
}

/* An input as the step's kernel would find it before any conversion. */
static heft_status make_input(comparison *self, int index)
{
    const heft_call *call = &self->bound->site.call;
    if (!call->inputs[index])
        return HEFT_OK;
    self->inputs[index] = call->node->inputs[index]->constant;
    if (self->inputs[index])
        return HEFT_OK;

    heft_array values = *call->inputs[index];
    if (!is_made_up(call->node, index)) {
        HEFT_TRY(heft_array_fetch(&values, &self->arena, &values, self->error));
    } else {
        uint64_t seed = (uint64_t)index;
        HEFT_TRY(heft_array_allocate(&values, &self->arena, self->error));
        heft_fill_sample(&values, &seed);
    }
    heft_array *input =
        heft_arena_copy(&self->arena, self->bound->step->unconverted[index], 1, sizeof *input);
    if (!input)
        return heft_out_of_memory(self->error);
    HEFT_TRY(allocate_strided(input, &self->arena, self->error));
    heft_array_copy(input, &values);
    self->inputs[index] = input;
    return HEFT_OK;
}

static heft_status open_trial(const comparison *self, heft_trial *trial)
{
    const heft_site *site = &self->bound->site;
    HEFT_TRY(heft_trial_open(trial, site->call.node, self->inputs, site->share, self->error));
    trial->site.precision = site->precision;
    return HEFT_OK;
}

static void drop(timed_kernel *timed)
{
    if (timed->is_open)
        heft_trial_close(&timed->trial);
    timed->is_open = false;
}

/* A GPU's clock leaves out the host's wait, which in a plan is paid once and not for each step. */
static heft_status time_on_device(timed_kernel *timed)
{
    const double most_repeats = 20;
    int repeats = 1 + (int)fmin(10 * shortest_timing_us / timed->us, most_repeats);
    double us;
    HEFT_TRY(heft_trial_time(&timed->trial, repeats, &us));
    timed->us = fmin(timed->us, fmax(us, 0.01));
    return HEFT_OK;
}

static heft_status time_once(const comparison *self, timed_kernel *timed)
{
    if (timed->trial.site.device)
        return time_on_device(timed);
    bool evicted = heft_evict_weights(&self->evictor, &timed->trial.site);
    int repeats = evicted ? 1 : 1 + (int)(shortest_timing_us / timed->us);
    double start = heft_tuner_now_us(self->tuner);
    for (int i = 0; i < repeats; i++)
        HEFT_TRY(heft_trial_run(&timed->trial));
    double us = (heft_tuner_now_us(self->tuner) - start) / repeats;
    timed->us = fmin(timed->us, fmax(us, 0.01));
    return HEFT_OK;
}

static heft_status take_turn(const comparison *self, timed_kernel *timed)
{
    /* The rivals have used the caches since. On a device, only the first turn needs results. */
    if (!timed->trial.site.device || isinf(timed->us))
        HEFT_TRY(heft_trial_run(&timed->trial));
    return time_once(self, timed);
}

/* Above what rounding explains, Winograd's included, and far below what a fault gives. */
static double tolerance_of(const heft_kernel *kernel, const heft_site *site)
{
    const heft_array *output = heft_output(&site->call, 0);
    if (kernel->narrows)
        return site->precision == HEFT_PRECISION_INT8 ? 0.5 : 0.1;
    return output && heft_type_is(output->type, HEFT_FLOATS) && heft_type_bits(output->type) < 32
               ? 2e-2
               : 5e-4;
}

static heft_status check_and_time(comparison *self, timed_kernel *timed)
{
    heft_trial *trial = &timed->trial;
    const heft_candidate *candidate = timed->candidate;
    timed->is_open = true;
    HEFT_TRY(open_trial(self, trial));
    HEFT_TRY(heft_trial_move(trial, self->bound->site.device, self->tuner->selector->code_folder));
    trial->expected = self->reference.expected;
    HEFT_TRY(heft_trial_start(trial, candidate->kernel, candidate->tuning, self->tuner->weights));
    HEFT_TRY(take_turn(self, timed));
    HEFT_TRY(time_once(self, timed)); /* so that one interruption cannot put it out */

    double distance;
    HEFT_TRY(heft_trial_error(trial, &distance));
    if (distance <= tolerance_of(candidate->kernel, &trial->site))
        return HEFT_OK;
    return heft_fail(self->error, HEFT_UNSUPPORTED,
                     "its result is wrong: it differs from the reference's by %.2g", distance);
}

/* A failure is the candidate's own, and is recorded, unless the machine has run out of memory. */
static heft_status note_outcome(comparison *self, timed_kernel *timed, heft_status status)
{
    if (status == HEFT_OK || status == HEFT_OUT_OF_MEMORY)
        return status;
    drop(timed);
    self->tuner->tally.failures++;
    self->tuner->ruled_out += !timed->candidate->rejected;
    timed->us = INFINITY;
    timed->failure =
        heft_arena_printf(&self->arena, "it failed when tuned: %s", self->error->message);
    return timed->failure ? HEFT_OK : heft_out_of_memory(self->error);
}

static double cost_of(const timed_kernel *timed)
{
    return timed->us + timed->candidate->conversion_us;
}

/* To a rival that the user's preferences let take its place. */
static bool loses(const comparison *self, const timed_kernel *timed, double factor)
{
    for (int i = 0; i < self->count; i++) {
        const timed_kernel *rival = &self->kernels[i];
        if (rival->candidate->preference <= timed->candidate->preference &&
            cost_of(timed) > factor * cost_of(rival))
            return true;
    }
    return false;
}

/* The incumbent stays in, since every rival is judged against it. Gives the number left. */
static int drop_losers(comparison *self, double factor)
{
    int left = 0;
    for (int i = 0; i < self->count; i++) {
        timed_kernel *timed = &self->kernels[i];
        if (timed->is_open && i > 0 && loses(self, timed, factor))
            drop(timed);
        left += timed->is_open;
    }
    return left;
}

static heft_status check_all(comparison *self, double deadline_us)
{
    for (int i = 0; i < self->count && (i == 0 || heft_tuner_now_us(self->tuner) < deadline_us);
         i++) {
        HEFT_TRY(heft_tuner_report(self->tuner));
        HEFT_TRY(note_outcome(self, &self->kernels[i], check_and_time(self, &self->kernels[i])));
        drop_losers(self, 1.6);
    }
    return HEFT_OK;
}

static heft_status run_rounds(comparison *self, double slice_end_us, double deadline_us)
{
    for (int round = 1; round <= MOST_ROUNDS && heft_tuner_now_us(self->tuner) < deadline_us;
         round++) {
        HEFT_TRY(heft_tuner_report(self->tuner));
        for (int i = 0; i < self->count; i++) {
            timed_kernel *timed = &self->kernels[i];
            if (timed->is_open)
                HEFT_TRY(note_outcome(self, timed, take_turn(self, timed)));
        }
        int left = drop_losers(self, 1.05 + 0.3 / round);
        if (round >= FEWEST_ROUNDS && (left <= 1 || heft_tuner_now_us(self->tuner) > slice_end_us))
            break;
    }
    return HEFT_OK;
}

static heft_status record(comparison *self)
{
    const heft_selector *selector = self->tuner->selector;
    heft_arena *arena = &self->arena;
    heft_rows rows = {0};
    for (int i = 0; i < self->count; i++) {
        const timed_kernel *timed = &self->kernels[i];
        if (isinf(timed->us) && !timed->failure)
            continue;
        heft_row row = heft_step_row(selector, self->bound, timed->candidate,
                                     timed->failure ? 0 : timed->us, arena);
        if (timed->failure)
            row.fields[HEFT_FIELD_FAILURE] = timed->failure;
        HEFT_TRY(heft_rows_add(&rows, &row, arena, self->error));
    }
    return heft_measurement_cache_add(selector->measurements, &rows, self->error);
}

static void add_kernel(comparison *self, const heft_candidate *candidate)
{
    if (heft_is_worth_timing(candidate))
        self->kernels[self->count++] = (timed_kernel){candidate, .us = INFINITY};
}

/* If time runs short, it is the tunings that go unmeasured, not the kernels. */
static void add_kernels(comparison *self, const heft_choice *choice)
{
    add_kernel(self, choice->incumbent);
    for (int tuned = 0; tuned <= 1; tuned++) {
        for (int i = 0; i < choice->candidate_count; i++) {
            const heft_candidate *candidate = &choice->candidates[i];
            if (candidate != choice->incumbent && (candidate->tuning_key[0] != '\0') == tuned)
                add_kernel(self, candidate);
        }
    }
}

static heft_status set_up(comparison *self, heft_plan_trial *plan_trial, int index)
{
    const heft_choice *choice = &self->bound->step->choice;
    const heft_node *node = self->bound->site.call.node;
    self->inputs = heft_arena_alloc(&self->arena, (size_t)node->input_count, sizeof(heft_array *));
    self->kernels =
        heft_arena_alloc(&self->arena, (size_t)choice->candidate_count, sizeof(timed_kernel));
    if (self->arena.failed)
        return heft_out_of_memory(self->error);
    add_kernels(self, choice);

    int done;
    if (needs_real_data(node))
        HEFT_TRY(heft_plan_trial_run(plan_trial, index, NULL, &done));
    for (int i = 0; i < node->input_count; i++)
        HEFT_TRY(make_input(self, i));
    HEFT_TRY(
        heft_evictor_open(&self->evictor, plan_trial->plan, self->tuner->weights, self->error));
    HEFT_TRY(open_trial(self, &self->reference));
    heft_status status = heft_trial_expect(&self->reference);
    return status == HEFT_OK ? status : heft_within_node(self->error, status, node);
}

/* Times from half a comparison would pass for settled, but a failure is known for good. */
static heft_status cancel(comparison *self)
{
    heft_error cancellation = *self->error;
    for (int i = 0; i < self->count; i++)
        self->kernels[i].us = INFINITY;
    HEFT_TRY(record(self));
    *self->error = cancellation;
    return HEFT_CANCELLED;
}

static heft_status compare(comparison *self, double slice_us, double deadline_us)
{
    heft_status status = check_all(self, deadline_us);
    if (status == HEFT_OK)
        status = run_rounds(self, heft_tuner_now_us(self->tuner) + slice_us, deadline_us);
    if (status == HEFT_CANCELLED)
        return cancel(self);
    return status == HEFT_OK ? record(self) : status;
}

heft_status heft_compare_kernels(heft_plan_trial *plan_trial, int index, double slice_us,
                                 double deadline_us)
{
    heft_tuner *tuner = plan_trial->tuner;
    comparison self = {tuner, plan_trial->binding.runs[index], .error = &tuner->workspace.error};
    heft_status status = set_up(&self, plan_trial, index);
    if (status == HEFT_OK)
        status = compare(&self, slice_us, deadline_us);
    for (int i = 0; i < self.count; i++)
        drop(&self.kernels[i]);
    heft_trial_close(&self.reference);
    heft_evictor_close(&self.evictor);
    heft_arena_release(&self.arena);
    return status;
}
