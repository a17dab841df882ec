#include "session/model.h"

#include <assert.h>
#include <string.h>

#include "base/system/cpu.h"
#include "graph/clone.h"
#include "ops/resolve.h"
#include "passes/passes.h"
#include "plan/pack_ahead.h"
#include "plan/partition/constant_uses.h"
#include "plan/place/dequantized.h"

const heft_device *heft_model_first_gpu(const heft_model *model)
{
    const heft_device_list *devices = &model->planner->selector->devices;
    for (int i = 0; i < devices->count; i++)
        if (devices->items[i])
            return devices->items[i];
    return NULL;
}

bool heft_port_has_one_shape(const heft_port *port)
{
    for (int axis = 0; axis < port->rank; axis++)
        if (port->shape[axis] < 0)
            return false;
    return port->rank >= 0;
}

static double file_bytes(const heft_model *model)
{
    const heft_model_files *files = &(model->base ? model->base : model)->planner->files;
    double bytes = 0;
    for (int i = 0; i < files->count; i++)
        bytes += (double)files->items[i].size;
    return bytes;
}

static const heft_selector *selector_of(const heft_model *model, const heft_variant *variant)
{
    return variant->gpus ? variant->gpus : model->planner->selector;
}

static bool leaves_attention_to_simd(const heft_selector *selector)
{
    const heft_kernel attention = {.engine = "simd", .name = "attention"};
    for (int i = 0; i < selector->deny.count; i++)
        if (heft_rule_rank(&selector->deny.items[i], &attention) >= 0)
            return false;
    return selector->devices.count == 1 && !selector->devices.items[0];
}

static heft_status simplify(const heft_model *model, heft_variant *variant, heft_graph *graph,
                            heft_error *error)
{
    const heft_selector *selector = selector_of(model, variant);
    bool for_host;
    variant->dequantized.arena = &variant->arena;
    HEFT_TRY(heft_choose_dequantized(graph, selector, &variant->dequantized, &for_host, error));
    heft_fold_budget budget = heft_fold_budget_for(file_bytes(model));
    return heft_simplify(graph, for_host, &variant->dequantized, &budget, error);
}

static void describe_segment(void *user, heft_segment *segment)
{
    const heft_variant *variant = user;
    segment->selector = variant->gpus;
    segment->dequantized = &variant->dequantized;
}

static heft_status compile(const heft_model *model, heft_variant *variant, heft_error *error)
{
    const heft_onnx *onnx = &model->onnx;
    heft_graph *graph = heft_clone_graph(onnx->graph, &variant->arena);
    bool *fixed =
        heft_arena_alloc(&variant->arena, (size_t)onnx->graph->input_count, sizeof *fixed);
    if (!graph || !fixed)
        return heft_out_of_memory(error);

    graph->input_count = 0;
    for (int i = 0; i < onnx->graph->input_count; i++) {
        if (variant->given[i]) {
            fixed[graph->input_count] = heft_port_has_one_shape(&onnx->inputs[i]);
            graph->inputs[graph->input_count++] = graph->inputs[i];
        } else {
            heft_value_set_constant(graph, graph->inputs[i], onnx->defaults[i]);
        }
    }
    HEFT_TRY(heft_resolve(graph, NULL, error));
    HEFT_TRY(heft_compute_halves_in_float(graph, error));
    if (!leaves_attention_to_simd(selector_of(model, variant)))
        HEFT_TRY(heft_open_up_attention(graph, error));
    if (model->settings.optimize)
        HEFT_TRY(simplify(model, variant, graph, error));
    HEFT_TRY(heft_program_build(graph, fixed, &variant->program, error));
    heft_program_visit(variant->program, describe_segment, variant);
    heft_originals *originals = heft_weights_originals(model->planner->weights);
    return heft_note_constant_uses(variant->program, originals, error);
}

static void destroy_variant(heft_variant *variant)
{
    heft_arena_release(&variant->arena);
    heft_free(variant);
}

/* `given` may be NULL, to replace no default. The caller holds the planner's lock. */
static heft_status add_variant(const heft_model *model, const bool *given,
                               const heft_selector *gpus, heft_variant **link, heft_error *error)
{
    heft_variant *variant = heft_alloc(1, sizeof *variant);
    if (!variant)
        return heft_out_of_memory(error);
    variant->gpus = gpus;
    size_t count = heft_input_count(model);
    variant->given = heft_arena_alloc(&variant->arena, count, sizeof(bool));
    for (size_t i = 0; variant->given && i < count; i++)
        variant->given[i] = given ? given[i] : !model->onnx.defaults[i];

    /* Constants are folded in the mode in which a run would have computed them. */
    heft_float_mode float_mode = heft_keep_denormals();
    heft_budget_scope budget_scope = heft_budget_enter(model->budget);
    heft_pin_originals(model->planner->weights);
    heft_status status =
        variant->given ? compile(model, variant, error) : heft_out_of_memory(error);
    heft_unpin_originals(model->planner->weights);
    heft_budget_leave(budget_scope, status, error);
    heft_set_float_mode(float_mode);
    if (status == HEFT_OK)
        *link = variant;
    else
        destroy_variant(variant);
    return status;
}

heft_status heft_model_variant(const heft_model *model, const bool *given,
                               const heft_selector *gpus, const heft_variant **variant,
                               heft_error *error)
{
    size_t bytes = heft_input_count(model) * sizeof *given;
    *variant = model->variants;
    if (!gpus && memcmp(model->variants->given, given, bytes) == 0)
        return HEFT_OK;

    HEFT_TRY(heft_lock_take(&model->planner->lock, NULL, error));
    heft_variant **link = &model->variants->next;
    while (*link && ((*link)->gpus != gpus || memcmp((*link)->given, given, bytes) != 0))
        link = &(*link)->next;
    heft_status status = *link ? HEFT_OK : add_variant(model, given, gpus, link, error);
    *variant = *link;
    heft_lock_give_back(&model->planner->lock);
    return status;
}

void heft_model_forget_plans(const heft_model *model)
{
    heft_error abandoned;
    if (heft_lock_take(&model->planner->lock, NULL, &abandoned) != HEFT_OK)
        return;
    for (const heft_variant *variant = model->variants; variant; variant = variant->next)
        heft_planner_forget(model->planner, variant->program);
    heft_lock_give_back(&model->planner->lock);
}

void heft_model_pack_ahead(const heft_model *model)
{
    heft_error unused;
    if (heft_lock_take(&model->planner->lock, NULL, &unused) != HEFT_OK)
        return;
    heft_float_mode float_mode = heft_keep_denormals();
    heft_budget_scope budget_scope = heft_budget_enter(model->budget);
    heft_pack_ahead(model->planner, model->variants->program);
    heft_budget_leave(budget_scope, HEFT_OK, &unused);
    heft_set_float_mode(float_mode);
    heft_lock_give_back(&model->planner->lock);
}

static heft_status index_ports(heft_model *model, heft_port *ports, int count, heft_table *table,
                               heft_error *error)
{
    table->arena = &model->arena;
    for (int i = 0; i < count; i++)
        if (!heft_table_put_name(table, ports[i].name, &ports[i]))
            return heft_out_of_memory(error);
    return HEFT_OK;
}

heft_status heft_model_finish(heft_model *model, heft_error *error)
{
    assert(!model->variants);
    heft_onnx *onnx = &model->onnx;
    model->tuned = heft_arena_alloc(&model->arena, 1, sizeof(heft_tuned_buckets));
    if (!model->tuned)
        return heft_out_of_memory(error);
    heft_lock_init(&model->tuned->lock);
    model->tuned->buckets.arena = &model->tuned->arena;
    HEFT_TRY(
        index_ports(model, onnx->inputs, onnx->graph->input_count, &model->input_ports, error));
    HEFT_TRY(
        index_ports(model, onnx->outputs, onnx->graph->output_count, &model->output_ports, error));
    HEFT_TRY(heft_lock_take(&model->planner->lock, NULL, error));
    heft_status status = add_variant(model, NULL, NULL, &model->variants, error);
    heft_lock_give_back(&model->planner->lock);
    return status;
}

heft_status heft_model_derive(const heft_model *base, heft_model **model, heft_error *error)
{
    assert(base->variants);
    *model = heft_alloc(1, sizeof **model);
    if (!*model)
        return heft_out_of_memory(error);
    **model = (heft_model){.base = base,
                           .settings = base->settings,
                           .budget = base->budget,
                           .pool_client = base->pool_client,
                           .team = base->team,
                           .tracer = base->tracer,
                           .onnx = base->onnx,
                           .random_streams = base->random_streams,
                           .planner = base->planner,
                           .tune_before_run = base->tune_before_run};
    return HEFT_OK;
}

static void fix_dimension(const heft_fixed_dimension *dimension, heft_port *ports, int count)
{
    for (int i = 0; i < count; i++) {
        int64_t *shape = (int64_t *)ports[i].shape; /* the model's own, and not yet shared */
        for (int axis = 0; axis < ports[i].rank; axis++)
            if (shape[axis] < 0 && strcmp(ports[i].dim_names[axis], dimension->name) == 0)
                shape[axis] = dimension->size;
    }
}

/* Importing and simplifying have touched pages all over the files, which need not stay in memory.
 */
static void let_files_go(const heft_onnx *onnx)
{
    for (int i = 0; i < onnx->file_count; i++)
        heft_file_let_go(&onnx->files[i], onnx->files[i].bytes, onnx->files[i].size);
}

static heft_status import(heft_model *model, const heft_model_source *source, heft_error *error)
{
    for (int i = 0; i < source->custom_op_count; i++)
        HEFT_TRY(heft_custom_ops_add(&model->custom_ops, &source->custom_ops[i], error));
    const heft_onnx_source file = {.path = source->path,
                                   .access = heft_file_access_for(&model->settings),
                                   .bytes = source->bytes,
                                   .size = source->size,
                                   .custom_ops = &model->custom_ops,
                                   .copies_bytes = source->copies_bytes,
                                   .supplies = source->supplies};
    heft_budget_scope budget_scope = heft_budget_enter(model->budget);
    heft_status status = heft_onnx_load(&file, &model->onnx, error);
    return heft_budget_leave(budget_scope, status, error);
}

static heft_status join_page_pool(heft_model *model, heft_error *error)
{
    /* Long enough that mapping the pages again takes a negligible share of a server's time. */
    const double usual_seconds = 2;
    double seconds = model->settings.keep_memory < 0 ? usual_seconds : model->settings.keep_memory;
    heft_pool_client client = {seconds * 1e6};
    model->pool_client = heft_arena_copy(&model->arena, &client, 1, sizeof client);
    return model->pool_client ? HEFT_OK : heft_out_of_memory(error);
}

static heft_status load(heft_model *model, const heft_model_source *source,
                        const heft_options *options, heft_error *error)
{
    heft_onnx *onnx = &model->onnx;
    HEFT_TRY(heft_settings_resolve(options, &model->arena, &model->settings, error));
    model->tune_before_run = source->tune_before_run;
    model->planner = heft_arena_alloc(&model->arena, 1, sizeof(heft_planner));
    if (!model->planner)
        return heft_out_of_memory(error);
    HEFT_TRY(heft_planner_init(model->planner, &model->settings, source->platform, &model->arena,
                               error));
    heft_status status = heft_selector_find_device(
        model->planner->selector, model->settings.output_device, &model->output_device, error);
    if (status != HEFT_OK)
        return heft_within(error, status, "output_device");

    HEFT_TRY(heft_budget_create(model->settings.memory_limit, &model->budget, error));
    HEFT_TRY(join_page_pool(model, error));
    HEFT_TRY(import(model, source, error));
    for (const heft_fixed_dimension *each = model->settings.fixed_dimensions; each && each->name;
         each++) {
        fix_dimension(each, onnx->inputs, onnx->graph->input_count);
        fix_dimension(each, onnx->outputs, onnx->graph->output_count);
    }
    model->settings.fixed_dimensions = NULL; /* the list was only borrowed */
    HEFT_TRY(heft_open_random_streams(onnx->graph, &model->arena, &model->random_streams, error));
    HEFT_TRY(heft_planner_use_files(model->planner, onnx->files, onnx->file_count, error));
    HEFT_TRY(heft_auto_gpu_create(model, error));
    HEFT_TRY(heft_model_finish(model, error));
    let_files_go(onnx);
    model->team = model->settings.private_workers ? heft_team_acquire() : NULL;
    if (model->settings.private_workers && !model->team)
        return heft_out_of_memory(error);
    return heft_tracer_open(&model->settings, &model->tracer, error);
}

heft_status heft_model_load(const heft_model_source *source, const heft_options *options,
                            heft_model **model, heft_error *error)
{
    assert(source->platform && source->tune_before_run);
    *model = heft_alloc(1, sizeof **model);
    heft_float_mode float_mode = heft_keep_denormals();
    heft_status status = *model ? load(*model, source, options, error) : heft_out_of_memory(error);
    heft_set_float_mode(float_mode);
    if (status != HEFT_OK) {
        heft_model_free(*model);
        *model = NULL;
    }
    return status;
}

static bool is_abandoned(const heft_model *model)
{
    return (model->planner && heft_lock_is_abandoned(&model->planner->lock)) ||
           (model->tuned && heft_lock_is_abandoned(&model->tuned->lock));
}

/* The planner outlives a derived model, and must stop referring to its constants. */
static void forget_constants(const heft_model *model)
{
    heft_error abandoned;
    if (heft_lock_take(&model->planner->lock, NULL, &abandoned) != HEFT_OK)
        return;
    for (const heft_variant *variant = model->variants; variant; variant = variant->next)
        heft_forget_originals(model->planner->weights, &variant->arena);
    heft_forget_originals(model->planner->weights, &model->arena);
    heft_lock_give_back(&model->planner->lock);
}

void heft_model_free(heft_model *model)
{
    if (!model || is_abandoned(model))
        return;
    if (model->variants)
        heft_model_forget_plans(model);
    if (model->base)
        forget_constants(model);
    else if (model->planner)
        heft_planner_release(model->planner);
    if (model->tuned) {
        heft_arena_release(&model->tuned->arena);
        heft_lock_destroy(&model->tuned->lock);
    }
    while (model->variants) {
        heft_variant *variant = model->variants;
        model->variants = variant->next;
        destroy_variant(variant);
    }
    heft_auto_gpu_destroy(model->auto_gpu);
    if (!model->base) {
        heft_tracer_close(model->tracer);
        heft_team_release(model->team);
        heft_custom_ops_release(&model->custom_ops);
        heft_onnx_close(&model->onnx);
        heft_pool_unmap_client(model->pool_client);
        heft_budget_release(model->budget);
    }
    heft_arena_release(&model->arena);
    heft_free(model);
}

heft_status heft_model_find_input(const heft_model *model, const char *name, int *index,
                                  heft_error *error)
{
    const heft_onnx *onnx = &model->onnx;
    const heft_port *port = heft_table_get_name(&model->input_ports, name);
    if (port) {
        *index = (int)(port - onnx->inputs);
        return HEFT_OK;
    }
    heft_error_set(error, HEFT_BAD_INPUT, "the model has no input '%s'; its inputs are", name);
    int listed = 0;
    for (; listed < onnx->graph->input_count && !onnx->defaults[listed]; listed++)
        heft_error_append(error, "%s '%s'", listed ? "," : "", onnx->inputs[listed].name);
    if (listed == 0)
        heft_error_append(error, " all optional");
    return HEFT_BAD_INPUT;
}

heft_status heft_model_find_output(const heft_model *model, const char *name, int *index,
                                   heft_error *error)
{
    const heft_onnx *onnx = &model->onnx;
    const heft_port *port = heft_table_get_name(&model->output_ports, name);
    if (port) {
        *index = (int)(port - onnx->outputs);
        return HEFT_OK;
    }
    heft_error_set(error, HEFT_BAD_ARGUMENT, "the model has no output '%s'; its outputs are", name);
    for (int i = 0; i < onnx->graph->output_count; i++)
        heft_error_append(error, "%s '%s'", i ? "," : "", onnx->outputs[i].name);
    return HEFT_BAD_ARGUMENT;
}

const heft_onnx *heft_model_onnx(const heft_model *model)
{
    return &model->onnx;
}

const heft_settings *heft_model_settings(const heft_model *model)
{
    return &model->settings;
}

const heft_selector *heft_model_selector(const heft_model *model)
{
    return model->planner->selector;
}

const heft_value *heft_model_result(const heft_model *model, size_t index)
{
    return model->variants->program->graph->outputs[index];
}
