#include "tune/model/tolerance.h"

#include <math.h>

#include "select/precisions.h"
#include "tune/model/precision_trial.h"
#include "tune/tradeoffs.h"

/* The errors that samples may show, as shares of the tolerance. The rest is for inputs unseen: one
 * sentence in some hundreds has 1.6 times the mean, which a few dozen samples do not show. */
static const double share_on_average = 0.5;
static const double share_when_calibrating = 0.8;
static const double share_when_checking = 0.9;

/* Of the time that is left, for finding which layers the error comes from. */
static const double share_for_probing = 0.35;

enum {
    TIMING_ROUNDS = 5,
    PROBED_SAMPLES = 3
};

typedef struct search {
    heft_precision_trial stage;
    heft_arena *arena;
    heft_error *error;
    double tolerance;
    int typical; /* the sample that is timed */

    heft_layer *layers;
    int layer_count;
    heft_table indices; /* of layers, by name */
    double *step_us;    /* in the run that is being timed */
    heft_precision timed;
} search;

/* Every third sample takes no part in choosing, and only checks the choice. */
static bool is_held_out(int sample)
{
    return sample % 3 == 1;
}

static int64_t input_size(const heft_context *sample)
{
    int64_t size = 0;
    for (size_t i = 0; i < heft_input_count(sample->model); i++)
        size += heft_array_count(&sample->inputs[i].array);
    return size;
}

static int nearest_mean_size(heft_context *const *samples, int count)
{
    double mean = 0;
    for (int i = 0; i < count; i++)
        mean += (double)input_size(samples[i]) / count;
    int nearest = 0;
    for (int i = 0; i < count; i++)
        if (fabs((double)input_size(samples[i]) - mean) <
            fabs((double)input_size(samples[nearest]) - mean))
            nearest = i;
    return nearest;
}

/* Has the trial run each layer in its `precision`. */
static heft_status use_layers(search *self)
{
    heft_phrase list = {self->arena};
    for (int i = 0; i < self->layer_count; i++)
        heft_layers_add(&list, self->layers[i].name, self->layers[i].precision);
    if (self->arena->failed)
        return heft_out_of_memory(self->error);
    heft_precision_trial_use(&self->stage, list.text ? list.text : "");
    return HEFT_OK;
}

/* ---- Times ---- */

/* The arena remembers a failure. */
static void note_layer(void *user, const heft_step_report *report)
{
    search *self = user;
    const heft_node *node = report->call->node;
    if (!heft_is_layer(node) || heft_table_get_name(&self->indices, node->name))
        return;
    const char *name = heft_arena_printf(self->arena, "%s", node->name);
    int *index = heft_arena_copy(self->arena, &self->layer_count, 1, sizeof *index);
    heft_layer *layers =
        heft_arena_grow(self->arena, self->layers, (size_t)self->layer_count, sizeof *layers);
    if (self->arena->failed || !heft_table_put_name(&self->indices, name, index))
        return;
    self->layers = layers;
    layers[self->layer_count++] = (heft_layer){name};
}

static heft_status find_layers(search *self)
{
    heft_observer observer = {note_layer, self};
    HEFT_TRY(
        heft_precision_trial_run(&self->stage, HEFT_PRECISION_MODEL, self->typical, &observer));
    self->step_us = heft_arena_alloc(self->arena, (size_t)self->layer_count, sizeof(double));
    return self->arena->failed ? heft_out_of_memory(self->error) : HEFT_OK;
}

static void note_time(void *user, const heft_step_report *report)
{
    search *self = user;
    const heft_node *node = report->call->node;
    const int *index = heft_is_layer(node) ? heft_table_get_name(&self->indices, node->name) : NULL;
    if (index && report->precision == self->timed)
        self->step_us[*index] += report->microseconds;
}

/* Within the model, and with the conversions, which a narrow kernel does itself. */
static heft_status time_layers(search *self, heft_precision precision)
{
    heft_observer observer = {note_time, self,
                              .now_us = heft_tuner_clock(self->stage.tuner)->now_us};
    self->timed = precision;
    for (int i = 0; i < self->layer_count; i++) {
        self->layers[i].precision = precision;
        self->step_us[i] = 0;
    }
    HEFT_TRY(use_layers(self));
    HEFT_TRY(heft_precision_trial_run(&self->stage, (int)precision, self->typical, &observer));
    for (int i = 0; i < self->layer_count; i++) {
        double *least = &self->layers[i].us[precision];
        *least = *least == 0 ? self->step_us[i] : fmin(*least, self->step_us[i]);
    }
    return HEFT_OK;
}

static heft_status time_precisions(search *self)
{
    for (int round = 0; round < TIMING_ROUNDS; round++)
        for (heft_precision each = 0; each < HEFT_PRECISION_COUNT; each++)
            if (each == HEFT_PRECISION_MODEL ||
                heft_selector_offers(self->stage.planner.selector, each))
                HEFT_TRY(time_layers(self, each));
    return HEFT_OK;
}

static heft_status time_whole(search *self, int context, const char *layers, double *least_us)
{
    heft_precision_trial_use(&self->stage, layers);
    HEFT_TRY(heft_precision_trial_run(&self->stage, context, self->typical, NULL));
    double start = heft_tuner_now_us(self->stage.tuner);
    HEFT_TRY(heft_precision_trial_run(&self->stage, context, self->typical, NULL));
    *least_us = fmin(*least_us, heft_tuner_now_us(self->stage.tuner) - start);
    return HEFT_OK;
}

/* ---- Errors ---- */

static bool gains(const heft_layer *layer, heft_precision precision)
{
    return layer->us[precision] > 0 && layer->us[precision] < layer->us[HEFT_PRECISION_MODEL];
}

/* Lowers the layers from `first` up to `end` together, and shares the error out among them. */
static heft_status probe(search *self, heft_precision precision, int first, int end)
{
    int lowered = 0;
    for (int i = 0; i < self->layer_count; i++) {
        bool is_lowered = i >= first && i < end && gains(&self->layers[i], precision);
        self->layers[i].precision = is_lowered ? precision : HEFT_PRECISION_MODEL;
        lowered += is_lowered;
    }
    if (lowered == 0)
        return HEFT_OK;
    HEFT_TRY(use_layers(self));
    double sum = 0;
    int runs = 0;
    for (int sample = 0; sample < self->stage.sample_count && runs < PROBED_SAMPLES; sample++) {
        if (is_held_out(sample))
            continue;
        HEFT_TRY(heft_precision_trial_run(&self->stage, HEFT_MIXED_PRECISIONS, sample, NULL));
        sum += pow(heft_precision_trial_error(&self->stage, HEFT_MIXED_PRECISIONS, sample), 2);
        runs++;
    }
    for (int i = first; i < end; i++)
        self->layers[i].squared_error[precision] = sum / runs / lowered;
    return HEFT_OK;
}

/* Layer by layer where there is time, and otherwise in groups of neighbours. */
static heft_status probe_precision(search *self, heft_precision precision, double budget_us)
{
    double start = heft_tuner_now_us(self->stage.tuner);
    HEFT_TRY(probe(self, precision, 0, self->layer_count));
    double probes = budget_us / fmax(heft_tuner_now_us(self->stage.tuner) - start, 1);
    int groups = (int)fmin(probes, self->layer_count);
    bool is_slight =
        self->layers[0].squared_error[precision] * self->layer_count < pow(self->tolerance / 8, 2);
    for (int i = 0; !is_slight && groups > 1 && i < groups; i++)
        HEFT_TRY(probe(self, precision, i * self->layer_count / groups,
                       (i + 1) * self->layer_count / groups));
    return HEFT_OK;
}

static heft_status probe_precisions(search *self)
{
    int offered = 0;
    for (heft_precision each = HEFT_PRECISION_MODEL + 1; each < HEFT_PRECISION_COUNT; each++)
        offered += heft_selector_offers(self->stage.planner.selector, each);
    double end_us = heft_tuner_now_us(self->stage.tuner);
    end_us += share_for_probing * (self->stage.tuner->deadline_us - end_us);
    /* The coarsest come last, and get what the others did not need. */
    for (heft_precision each = HEFT_PRECISION_MODEL + 1; each < HEFT_PRECISION_COUNT; each++)
        if (heft_selector_offers(self->stage.planner.selector, each))
            HEFT_TRY(probe_precision(self, each,
                                     (end_us - heft_tuner_now_us(self->stage.tuner)) / offered--));
    return HEFT_OK;
}

typedef struct errors {
    double worst;
    double mean;
} errors;

/* Among the held-out samples, or among the others. It stops early above `limit`. */
static heft_status measure_errors(search *self, bool held_out, double limit, errors *found)
{
    *found = (errors){0};
    int runs = 0;
    for (int sample = 0; sample < self->stage.sample_count && found->worst <= limit; sample++) {
        if (is_held_out(sample) != held_out)
            continue;
        HEFT_TRY(heft_precision_trial_run(&self->stage, HEFT_MIXED_PRECISIONS, sample, NULL));
        double error = heft_precision_trial_error(&self->stage, HEFT_MIXED_PRECISIONS, sample);
        found->worst = fmax(found->worst, error);
        found->mean += (error - found->mean) / ++runs;
    }
    return HEFT_OK;
}

/* ---- Choosing ---- */

typedef struct verdict {
    double calibration_error;
    double check_error;
    bool passes;
} verdict;

static heft_status judge(search *self, bool checks, verdict *result)
{
    double calibration_limit = share_when_calibrating * self->tolerance;
    double check_limit = share_when_checking * self->tolerance;
    errors calibration;
    errors check = {0};
    HEFT_TRY(use_layers(self));
    HEFT_TRY(measure_errors(self, false, calibration_limit, &calibration));
    bool passes = calibration.worst <= calibration_limit &&
                  calibration.mean <= share_on_average * self->tolerance;
    if (checks && passes)
        HEFT_TRY(measure_errors(self, true, check_limit, &check));
    *result = (verdict){calibration.worst, check.worst, passes && check.worst <= check_limit};
    return HEFT_OK;
}

/* Lowers `taken` to a number of tradeoffs that passes, by bisection. */
static heft_status bisect(search *self, const heft_tradeoff *tradeoffs, bool checks, int *taken,
                          verdict *best)
{
    int passing = 0;
    int failing = *taken + 1;
    *best = (verdict){.passes = true};
    for (int tried = *taken; tried > passing; tried = (passing + failing) / 2) {
        verdict found;
        heft_take_tradeoffs(self->layers, self->layer_count, tradeoffs, tried);
        HEFT_TRY(judge(self, checks, &found));
        *(found.passes ? &passing : &failing) = tried;
        *best = found.passes ? found : *best;
    }
    *taken = passing;
    heft_take_tradeoffs(self->layers, self->layer_count, tradeoffs, passing);
    return HEFT_OK;
}

static heft_status choose(search *self, verdict *result)
{
    heft_tradeoff *tradeoffs = heft_arena_alloc(
        self->arena, (size_t)self->layer_count * HEFT_PRECISION_COUNT, sizeof *tradeoffs);
    if (!tradeoffs)
        return heft_out_of_memory(self->error);
    HEFT_TRY(time_precisions(self));
    HEFT_TRY(probe_precisions(self));
    int taken = heft_rank_tradeoffs(self->layers, self->layer_count, tradeoffs);
    HEFT_TRY(bisect(self, tradeoffs, false, &taken, result));
    return bisect(self, tradeoffs, true, &taken, result);
}

/* Keeps an earlier choice while it passes on these samples too. */
static heft_status reuse_or_choose(search *self, const char *earlier, verdict *result, bool *reused)
{
    *result = (verdict){.passes = self->layer_count == 0};
    for (int i = 0; earlier && i < self->layer_count; i++)
        self->layers[i].precision = heft_layers_find(earlier, self->layers[i].name);
    if (earlier)
        HEFT_TRY(judge(self, true, result));
    *reused = earlier && result->passes;
    return result->passes ? HEFT_OK : choose(self, result);
}

static json_t *describe_layers(const search *self)
{
    json_t *layers = json_array();
    for (int i = 0; i < self->layer_count; i++) {
        const heft_layer *layer = &self->layers[i];
        layers = heft_json_append(layers,
                                  json_pack("{so ss}", "node", heft_json_text(layer->name),
                                            "precision", heft_precision_names[layer->precision]));
    }
    return layers;
}

static heft_status adopt(const heft_model *model, const char *layers, double us, heft_error *error)
{
    heft_planner *planner = model->planner;
    const char *stored;
    HEFT_TRY(heft_layers_store(planner->selector, planner->checksum.text, layers, us, error));
    HEFT_TRY(heft_layers_load(planner->selector, planner->checksum.text, &stored, error));
    planner->layers = stored;
    heft_model_forget_plans(model);
    return HEFT_OK;
}

static heft_status spend(search *self, const heft_model *model, json_t **report)
{
    const char *earlier = NULL;
    verdict result;
    bool reused;
    if (model->settings.tune != HEFT_TUNE_ALL)
        HEFT_TRY(heft_layers_load(model->planner->selector, model->planner->checksum.text, &earlier,
                                  self->error));
    HEFT_TRY(heft_precision_trial_open(&self->stage));
    HEFT_TRY(find_layers(self));
    HEFT_TRY(reuse_or_choose(self, earlier, &result, &reused));
    HEFT_TRY(use_layers(self));

    const char *layers = self->stage.planner.layers;
    double before_us = INFINITY;
    double after_us = INFINITY;
    for (int round = 0; round < TIMING_ROUNDS; round++) {
        HEFT_TRY(time_whole(self, HEFT_PRECISION_MODEL, "", &before_us));
        HEFT_TRY(time_whole(self, HEFT_MIXED_PRECISIONS, layers, &after_us));
    }
    if (!layers[0] || (!reused && after_us >= before_us)) {
        heft_take_tradeoffs(self->layers, self->layer_count, NULL, 0);
        layers = "";
        after_us = before_us;
        result = (verdict){0};
    }
    HEFT_TRY(adopt(model, layers, after_us, self->error));
    *report = json_pack("{sf sf sf sf sb so}", "calibration_error", result.calibration_error,
                        "check_error", result.check_error, "before_us", before_us, "after_us",
                        after_us, "reused", reused, "layers", describe_layers(self));
    return *report ? HEFT_OK : heft_out_of_memory(self->error);
}

heft_status heft_spend_tolerance(heft_context *const *samples, int count, heft_tuner *tuner,
                                 json_t **report, heft_error *error)
{
    if (count < 2)
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "a tolerance needs at least two samples of real input: one to calibrate "
                         "on, and one to check on");
    const heft_model *model = samples[0]->model;
    search self = {
        {samples, count, tuner, error}, .error = error, .tolerance = model->settings.tolerance};
    self.arena = self.indices.arena = &self.stage.arena;
    self.typical = nearest_mean_size(samples, count);
    heft_status status = spend(&self, model, report);
    heft_precision_trial_close(&self.stage);
    return status;
}
