#include "plan/cache.h"

#include <assert.h>
#include <stdatomic.h>
#include <string.h>

#include "base/system/clock.h"
#include "select/precisions.h"

enum {
    PLANS_PER_SEGMENT = 16
};

heft_status heft_planner_init(heft_planner *planner, const heft_settings *settings,
                              const heft_platform *platform, heft_arena *arena, heft_error *error)
{
    heft_lock_init(&planner->lock);
    planner->weights = heft_weights_create();
    if (!planner->weights)
        return heft_out_of_memory(error);
    return heft_selector_create(settings, platform, arena, &planner->selector, error);
}

void heft_planner_release(heft_planner *planner)
{
    heft_selector_release(planner->selector);
    heft_weights_destroy(planner->weights);
    heft_compiled_close(planner->compiled);
    heft_lock_destroy(&planner->lock);
}

static const void *find_packed(void *user, const heft_packing *packing)
{
    heft_planner *planner = user;
    if (!planner->compiled)
        return NULL;
    /* Such a constant is known by its checksum. */
    if (heft_file_holding(&planner->files, packing->source) < 0)
        heft_restore_original(planner->weights, packing->source);
    return heft_compiled_packing(planner->compiled, packing);
}

static void let_go(void *user, const heft_array *source)
{
    const heft_planner *planner = user;
    heft_byte_range range = heft_bytes_of(source);
    for (int i = 0; range.size > 0 && i < planner->files.count; i++)
        heft_file_let_go(&planner->files.items[i], range.start, range.size);
}

static heft_status find_layers(heft_planner *planner, heft_error *error)
{
    planner->checksum = heft_model_checksum(&planner->files);
    const char *layers = planner->compiled ? heft_compiled_layers(planner->compiled) : NULL;
    if (!layers)
        HEFT_TRY(heft_layers_load(planner->selector, planner->checksum.text, &layers, error));
    planner->layers = layers;
    return HEFT_OK;
}

heft_status heft_planner_check_tolerance(heft_planner *planner, heft_error *error)
{
    const heft_settings *settings = planner->selector->settings;
    if (settings->tolerance == 0 || planner->tolerance_checked)
        return HEFT_OK;
    bool is_tuned = planner->layers != NULL;
    static const char problem[] = "the model has not been tuned for this tolerance; tune it on "
                                  "real inputs, as with `heft tune --samples`";
    if (!is_tuned && settings->strict)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "strict is on, and %s", problem);
    if (!atomic_exchange(&planner->tolerance_checked, true) && !is_tuned)
        heft_warn(settings, "%s. Until then it runs in its own precision", problem);
    return HEFT_OK;
}

/* Only the pages of heft's own copy of a file can be dropped and written again. */
static heft_status keep_foreign_memory(heft_planner *planner, heft_error *error)
{
    heft_originals *originals = heft_weights_originals(planner->weights);
    for (int i = 0; i < planner->files.count; i++) {
        const heft_file *file = &planner->files.items[i];
        heft_byte_range range = {(char *)file->bytes, file->size};
        if ((file->mapped || file->borrowed) && !heft_originals_add(originals, range, true))
            return heft_out_of_memory(error);
    }
    heft_originals_merge(originals);
    return HEFT_OK;
}

heft_status heft_planner_use_files(heft_planner *planner, const heft_file *files, int count,
                                   heft_error *error)
{
    const heft_settings *settings = planner->selector->settings;
    heft_share share = {settings->threads, settings->spin_us};
    planner->files = (heft_model_files){files, count, share};
    heft_weights_set_supply(planner->weights,
                            &(heft_weight_supply){share, planner, find_packed, let_go});
    HEFT_TRY(keep_foreign_memory(planner, error));
    if (strcmp(settings->plan, "none") != 0)
        HEFT_TRY(heft_compiled_open(planner->selector, &planner->files, &planner->compiled, error));
    return settings->tolerance > 0 ? find_layers(planner, error) : HEFT_OK;
}

heft_status heft_planner_pin_originals(heft_planner *planner, heft_error *error)
{
    HEFT_TRY(heft_lock_take(&planner->lock, NULL, error));
    heft_pin_originals(planner->weights);
    heft_lock_give_back(&planner->lock);
    return HEFT_OK;
}

void heft_planner_unpin_originals(heft_planner *planner)
{
    heft_error abandoned;
    if (heft_lock_take(&planner->lock, NULL, &abandoned) != HEFT_OK)
        return;
    heft_unpin_originals(planner->weights);
    heft_lock_give_back(&planner->lock);
}

uint64_t heft_widen_bucket(uint64_t bucket, const heft_array *input)
{
    uint64_t magnitude = 0;
    for (int64_t size = heft_array_count(input); size > 0; size /= 4)
        magnitude++;
    return (bucket * 31 + magnitude) * 31 + (uint64_t)input->rank;
}

/* Sharing a bucket only means that a plan is worth trying, so a collision does no harm. */
static uint64_t bucket_of(const heft_job *job)
{
    uint64_t bucket = 0;
    for (int i = 0; i < job->segment->graph->input_count; i++)
        bucket = heft_widen_bucket(bucket, job->inputs[i]);
    return bucket;
}

void heft_planner_drop(heft_planner *planner, heft_cached_plan *cached)
{
    assert(!cached || cached->users > 0);
    if (cached && --cached->users == 0)
        heft_plan_destroy(cached->plan, planner->weights);
}

static void trim(heft_planner *planner, heft_segment *segment, int kept)
{
    if (segment->packed_ahead)
        heft_plan_destroy(segment->packed_ahead, planner->weights);
    segment->packed_ahead = NULL;
    heft_cached_plan **link = &segment->plans;
    for (int i = 0; *link && i < kept; i++)
        link = &(*link)->next;
    while (*link) {
        heft_cached_plan *cached = *link;
        *link = cached->next;
        heft_planner_drop(planner, cached);
    }
}

static heft_status try_plan(heft_planner *planner, heft_cached_plan *cached, const heft_job *job,
                            heft_binding *binding, heft_workspace *workspace)
{
    cached->users++;
    heft_planner_drop(planner, binding->cached);
    binding->cached = cached;
    heft_status status = heft_binding_attach(binding, cached->plan, workspace);
    if (status == HEFT_OK)
        return heft_bind(binding, job, &workspace->error);
    heft_planner_drop(planner, cached);
    binding->cached = NULL;
    binding->plan = NULL;
    return status;
}

static void put_first(heft_segment *segment, heft_cached_plan *cached)
{
    cached->next = segment->plans;
    segment->plans = cached;
}

static void restore_constants(heft_weights *weights, const heft_graph *graph)
{
    HEFT_FOR_EACH_NODE (node, graph)
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && node->inputs[i]->constant)
                heft_restore_original(weights, node->inputs[i]->constant);
}

static heft_status decide(heft_planner *planner, heft_job job, heft_plan **plan, heft_error *error)
{
    /* With fixed shapes more is folded, which may read any weight. That is seldom done twice. */
    if (job.segment->fixed)
        restore_constants(planner->weights, job.segment->graph);
    heft_compiled *compiled = planner->compiled;
    /* A plan file's choices are for the planner's own devices. */
    job.choices = compiled && !job.segment->selector ? heft_compiled_choices(compiled, &job) : NULL;
    const heft_selector *selector = heft_planner_selector(planner, job.segment);
    const heft_strategy strategy = {heft_planner_layers(planner, selector)};
    HEFT_TRY(heft_plan_decide(&job, selector, &strategy, planner->weights, plan, error));
    heft_status status = compiled ? heft_compiled_report(compiled, error) : HEFT_OK;
    if (status != HEFT_OK)
        heft_plan_destroy(*plan, planner->weights);
    return status;
}

static heft_status find_or_decide(heft_planner *planner, const heft_job *job, heft_binding *binding,
                                  heft_workspace *workspace, double *decide_us)
{
    heft_segment *segment = job->segment;
    uint64_t bucket = bucket_of(job);
    for (heft_cached_plan **link = &segment->plans; *link; link = &(*link)->next) {
        heft_cached_plan *cached = *link;
        if (cached->bucket != bucket)
            continue;
        heft_status status = try_plan(planner, cached, job, binding, workspace);
        if (status == HEFT_OK) {
            *link = cached->next;
            put_first(segment, cached);
        }
        if (status == HEFT_OK || status == HEFT_OUT_OF_MEMORY)
            return status;
    }

    /* Inputs that are simply wrong also end up here, and deciding says why in the file's terms. */
    double start = heft_now_us();
    heft_plan *plan;
    HEFT_TRY(decide(planner, *job, &plan, &workspace->error));
    *decide_us += heft_now_us() - start;
    heft_cached_plan *cached = heft_arena_alloc(&plan->arena, 1, sizeof *cached);
    if (!cached) {
        heft_plan_destroy(plan, planner->weights);
        return heft_out_of_memory(&workspace->error);
    }
    *cached = (heft_cached_plan){plan, bucket, planner->generation, .users = 1};
    put_first(segment, cached);
    trim(planner, segment, PLANS_PER_SEGMENT);
    return try_plan(planner, cached, job, binding, workspace);
}

static heft_status check_present(const heft_graph *graph, const heft_array *const *inputs,
                                 heft_error *error)
{
    for (int i = 0; i < graph->input_count; i++)
        if (inputs[i]->type != graph->inputs[i]->type)
            return heft_fail(error, HEFT_BAD_INPUT, "the optional '%s' is absent, but is needed",
                             graph->inputs[i]->name);
    return HEFT_OK;
}

heft_status heft_planner_bind(heft_planner *planner, const heft_job *job, heft_binding *binding,
                              heft_workspace *workspace, double *decide_us)
{
    HEFT_TRY(check_present(job->segment->graph, job->inputs, &workspace->error));
    if (heft_planner_is_current(planner, binding) && binding->cached->bucket == bucket_of(job) &&
        heft_bind(binding, job, &workspace->error) == HEFT_OK)
        return HEFT_OK;

    HEFT_TRY(heft_lock_take(&planner->lock, &workspace->cancellation, &workspace->error));
    heft_status status = find_or_decide(planner, job, binding, workspace, decide_us);
    heft_lock_give_back(&planner->lock);
    return status;
}

void heft_planner_unbind(heft_planner *planner, heft_binding *binding)
{
    heft_error abandoned;
    if (heft_lock_take(&planner->lock, NULL, &abandoned) == HEFT_OK) {
        heft_planner_drop(planner, binding->cached);
        heft_lock_give_back(&planner->lock);
    }
    heft_binding_release(binding);
}

static void forget_segment(void *planner, heft_segment *segment)
{
    trim(planner, segment, 0);
}

void heft_planner_forget(heft_planner *planner, const heft_program *program)
{
    planner->generation++;
    heft_program_visit(program, forget_segment, planner);
}
