#include "passes/passes.h"

#include "ops/resolve.h"
#include "passes/shapes.h"

/* clang-format off */
static heft_pass *const quantized_passes[] = {
    heft_unsign_levels,
    heft_keep_levels,
};

static heft_pass *const load_passes[] = {
    heft_drop_idle_broadcasts,
    heft_merge_common_subexpressions,
    heft_fold_conv_padding,
    heft_fold_conv_scales,
    heft_push_constants_into_subgraphs,
};

static heft_pass *const plan_passes[] = {
    heft_merge_common_subexpressions,
    heft_view_gathers,
    heft_fuse_norms,
    heft_fuse_gates,
    heft_fuse_products,
};

static heft_placed_pass *const device_passes[] = {
    heft_fuse_attention,
    heft_fuse_chains,
};

static heft_placed_pass *const host_passes[] = {
    heft_trim_filters,
    heft_scale_filters,
    heft_fuse_separable,
    heft_fuse_host_attention,
};
/* clang-format on */

static bool has_changed_nodes(const heft_graph *graph)
{
    HEFT_FOR_EACH_NODE (node, graph)
        if (!node->op)
            return true;
    return false;
}

static heft_status tidy_up(heft_graph *graph, bool shaped, heft_error *error)
{
    bool changed = has_changed_nodes(graph);
    HEFT_TRY(heft_resolve(graph, NULL, error));
    heft_graph_prune(graph);
    return shaped && changed ? heft_propagate_shapes(graph, error) : HEFT_OK;
}

static heft_status run_pass(heft_pass *pass, heft_graph *graph, bool shaped, heft_error *error)
{
    HEFT_TRY(pass(graph, error));
    return tidy_up(graph, shaped, error);
}

static heft_status fold(heft_graph *graph, bool keeps_levels, heft_fold_budget *budget,
                        heft_error *error)
{
    HEFT_TRY(heft_fold_constants(graph, keeps_levels, budget, error));
    return tidy_up(graph, false, error);
}

/* Each branch that is inlined may make further conditions constant. A round sweeps the whole graph,
 * so the Ifs that outlast the rounds are left to the run. */
static heft_status fold_and_inline(heft_graph *graph, heft_fold_budget *budget, heft_error *error)
{
    const int most_rounds = 32;
    HEFT_TRY(fold(graph, true, budget, error));
    for (int round = 0; round < most_rounds && heft_has_constant_if(graph); round++) {
        HEFT_TRY(run_pass(heft_inline_constant_ifs, graph, false, error));
        HEFT_TRY(fold(graph, true, budget, error));
    }
    return HEFT_OK;
}

heft_status heft_compute_halves_in_float(heft_graph *graph, heft_error *error)
{
    heft_graph_prune(graph);
    return run_pass(heft_widen_halves, graph, false, error);
}

static heft_status keep_quantized(heft_graph *graph, const heft_table *dequantized,
                                  heft_error *error)
{
    for (int i = 0; i < HEFT_COUNT(quantized_passes); i++)
        HEFT_TRY(run_pass(quantized_passes[i], graph, false, error));
    heft_use_packed_products(graph, dequantized);
    return tidy_up(graph, false, error);
}

heft_status heft_simplify(heft_graph *graph, bool for_host, const heft_table *dequantized,
                          heft_fold_budget *budget, heft_error *error)
{
    heft_graph_prune(graph);
    HEFT_TRY(fold_and_inline(graph, budget, error));
    if (for_host)
        HEFT_TRY(keep_quantized(graph, dequantized, error));
    HEFT_TRY(run_pass(heft_drop_idle_casts, graph, false, error));
    HEFT_TRY(fold(graph, false, budget, error));
    for (int i = 0; i < HEFT_COUNT(load_passes); i++)
        HEFT_TRY(run_pass(load_passes[i], graph, false, error));
    HEFT_FOR_EACH_NODE (node, graph)
        for (int i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph)
                HEFT_TRY(heft_simplify(node->attrs[i].graph, for_host, dequantized, budget, error));
    return HEFT_OK;
}

heft_status heft_specialize(heft_graph *graph, bool fixed, heft_error *error)
{
    if (fixed) {
        HEFT_TRY(run_pass(heft_fold_shapes, graph, true, error));
        heft_fold_budget budget = heft_fold_budget_for(heft_constant_bytes(graph));
        HEFT_TRY(heft_fold_constants(graph, false, &budget, error));
        HEFT_TRY(tidy_up(graph, true, error));
    }
    for (int i = 0; i < HEFT_COUNT(plan_passes); i++)
        HEFT_TRY(run_pass(plan_passes[i], graph, true, error));
    return HEFT_OK;
}

static heft_status run_placed_passes(heft_placed_pass *const *passes, int count,
                                     const heft_placed_graph *placed, heft_error *error)
{
    for (int i = 0; i < count; i++) {
        HEFT_TRY(passes[i](placed, error));
        HEFT_TRY(tidy_up(placed->graph, true, error));
    }
    return HEFT_OK;
}

heft_status heft_fuse_for_devices(const heft_placed_graph *placed, heft_error *error)
{
    return run_placed_passes(device_passes, HEFT_COUNT(device_passes), placed, error);
}

heft_status heft_fuse_for_host(const heft_placed_graph *placed, heft_error *error)
{
    return run_placed_passes(host_passes, HEFT_COUNT(host_passes), placed, error);
}
