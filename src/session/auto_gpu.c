#include "session/auto_gpu.h"

#include "base/json.h"
#include "session/context.h"
#include "session/gpu_verdicts.h"

heft_status heft_auto_gpu_create(heft_model *model, heft_error *error)
{
    if (!heft_selector_may_find_gpus(model->planner->selector))
        return HEFT_OK;
    heft_auto_gpu *self = model->auto_gpu = heft_alloc(1, sizeof *self);
    if (!self)
        return heft_out_of_memory(error);
    heft_lock_init(&self->lock);
    self->generation = 1;
    return HEFT_OK;
}

void heft_auto_gpu_destroy(heft_auto_gpu *self)
{
    if (!self || heft_lock_is_abandoned(&self->lock))
        return;
    heft_arena_release(&self->arena);
    heft_lock_destroy(&self->lock);
    heft_free(self);
}

/* The caller holds the lock. */
static heft_status start(const heft_model *model, const heft_selector **selector, heft_error *error)
{
    heft_auto_gpu *self = model->auto_gpu;
    if (!self->has_started && !self->failure) {
        HEFT_TRY(heft_selector_create_for_gpus(model->planner->selector, &self->arena,
                                               &self->selector, error));
        self->has_started = true;
    }
    *selector = self->failure ? NULL : self->selector;
    return HEFT_OK;
}

heft_status heft_auto_gpu_start(const heft_model *model, const heft_selector **selector,
                                heft_error *error)
{
    HEFT_TRY(heft_lock_take(&model->auto_gpu->lock, NULL, error));
    heft_status status = start(model, selector, error);
    heft_lock_give_back(&model->auto_gpu->lock);
    return status;
}

/* Which GPUs there are is known only once they are started, so any GPU's verdict is sought first.
 * The caller holds the lock. */
static heft_status choose(const heft_model *model, heft_gpu_choice *choice, heft_error *error)
{
    choice->reason = model->auto_gpu->failure;
    if (choice->reason)
        return HEFT_OK;
    heft_gpu_verdict verdict;
    HEFT_TRY(heft_gpu_verdict_find(model, NULL, &choice->bucket, &verdict, error));
    if (!verdict.uses_gpu) {
        choice->reason = verdict.reason;
        return HEFT_OK;
    }

    const heft_selector *gpus;
    HEFT_TRY(start(model, &gpus, error));
    if (!gpus) {
        choice->reason = "it could not be started";
        return HEFT_OK;
    }
    HEFT_TRY(heft_gpu_verdict_find(model, gpus, &choice->bucket, &verdict, error));
    choice->reason = verdict.reason;
    choice->selector = verdict.uses_gpu ? gpus : NULL;
    choice->may_fall_back = verdict.uses_gpu && !model->settings.strict;
    return HEFT_OK;
}

heft_status heft_auto_gpu_choose(heft_context *context)
{
    heft_auto_gpu *self = context->model->auto_gpu;
    if (!self)
        return HEFT_OK;
    heft_gpu_choice choice = {.bucket = heft_context_bucket(context),
                              .generation = self->generation};
    if (choice.bucket == context->gpu.bucket && choice.generation == context->gpu.generation)
        return HEFT_OK;

    heft_workspace *workspace = &context->runner.workspace;
    HEFT_TRY(heft_lock_take(&self->lock, &workspace->cancellation, &workspace->error));
    heft_status status = choose(context->model, &choice, &workspace->error);
    heft_lock_give_back(&self->lock);
    if (status == HEFT_OK)
        context->gpu = choice;
    return status;
}

void heft_auto_gpu_give_up(const heft_model *model, const heft_error *fault)
{
    heft_auto_gpu *self = model->auto_gpu;
    heft_error abandoned;
    if (!self || heft_lock_take(&self->lock, NULL, &abandoned) != HEFT_OK)
        return;
    bool is_news = !self->failure;
    if (is_news && fault)
        self->failure = heft_arena_printf(&self->arena, "it failed: %s", fault->message);
    if (!self->failure)
        self->failure = "it was given up";
    self->generation++;
    heft_lock_give_back(&self->lock);
    if (!is_news || !fault)
        return;
    heft_warn(&model->settings, "the GPU failed, so the model runs on the CPU from now on: %s",
              fault->message);
    heft_model_forget_plans(model); /* which frees the weights on the GPU */
}

bool heft_auto_gpu_is_ever_chosen(const heft_model *model)
{
    heft_error ignored;
    if (!model->auto_gpu || heft_lock_take(&model->auto_gpu->lock, NULL, &ignored) != HEFT_OK)
        return false;
    heft_gpu_verdict verdict;
    heft_status status = heft_gpu_verdict_find(model, NULL, NULL, &verdict, &ignored);
    bool is_chosen = status == HEFT_OK && verdict.uses_gpu && !model->auto_gpu->failure;
    heft_lock_give_back(&model->auto_gpu->lock);
    return is_chosen;
}

json_t *heft_auto_gpu_explain(const heft_context *context)
{
    static const char advice[] = ". `heft tune` checks and times a GPU; the option `devices` names "
                                 "one to use at once, and `heft devices` lists them";
    const heft_gpu_choice *choice = &context->gpu;
    heft_arena arena = {0};
    const char *text = heft_arena_printf(
        &arena, "%s: %s%s", choice->selector ? "used" : "not used",
        choice->reason ? choice->reason : "it has not been tried on this model at these sizes",
        choice->selector ? "" : advice);
    json_t *json = text ? heft_json_text(text) : NULL;
    heft_arena_release(&arena);
    return json;
}
