#include "passes/passes.h"

#include <assert.h>

#include "ops/resolve.h"
#include "passes/shapes.h"

typedef enum stage {
    /* Once for a model, when it is loaded. */
    WIDEN,   /* even if it is not optimised */
    OPEN_UP, /* on request, even if it is not optimised */
    FOLD,
    FOR_HOST,
    SIMPLIFY,

    /* For each plan. From here on values have shapes. */
    FIX_SHAPES, /* only if no other shapes will come */
    SPECIALIZE,
    FUSE_FOR_DEVICES,
    FUSE_FOR_HOST
} stage;

/* What a stage works on. Each has only the parts that its passes need. */
typedef struct subject {
    heft_graph *graph;
    heft_error *error;
    heft_fold_budget *budget;
    const heft_table *dequantized;
    const heft_placed_graph *placed;
} subject;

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

/* ---- The passes that need more than the graph ---- */

/* Each branch that is inlined may make further conditions constant. A round sweeps the whole graph,
 * so the Ifs that outlast the rounds are left to the run. Quantised weights stay as they are. */
static heft_status fold_and_inline(const subject *self)
{
    const int most_rounds = 32;
    for (int round = 0;; round++) {
        HEFT_TRY(heft_fold_constants(self->graph, true, self->budget, self->error));
        HEFT_TRY(tidy_up(self->graph, false, self->error));
        if (round == most_rounds || !heft_has_constant_if(self->graph))
            return HEFT_OK;
        HEFT_TRY(heft_inline_constant_ifs(self->graph, self->error));
        HEFT_TRY(tidy_up(self->graph, false, self->error));
    }
}

static heft_status use_packed_products(const subject *self)
{
    heft_use_packed_products(self->graph, self->dequantized);
    return HEFT_OK;
}

/* A plan has a budget of its own, by the size of its constants. */
static heft_status fold_constants(const subject *self)
{
    if (self->budget)
        return heft_fold_constants(self->graph, false, self->budget, self->error);
    heft_fold_budget budget = heft_fold_budget_for(heft_constant_bytes(self->graph));
    return heft_fold_constants(self->graph, false, &budget, self->error);
}

/* ---- Every pass, in the order in which they run ---- */

/* A row has one of the three functions. */
static const struct {
    stage stage;
    heft_pass *on_graph;
    heft_placed_pass *on_placed;
    heft_status (*on_subject)(const subject *self);
} passes[] = {
    {WIDEN, heft_widen_halves},

    {OPEN_UP, heft_expand_attention},

    {FOLD, .on_subject = fold_and_inline},

    {FOR_HOST, heft_unsign_levels},
    {FOR_HOST, heft_keep_levels},
    {FOR_HOST, .on_subject = use_packed_products},
    {FOR_HOST, heft_attend_to_halves},

    {SIMPLIFY, heft_drop_idle_casts},
    {SIMPLIFY, .on_subject = fold_constants},
    {SIMPLIFY, heft_drop_idle_broadcasts},
    {SIMPLIFY, heft_merge_common_subexpressions},
    {SIMPLIFY, heft_fold_conv_padding},
    {SIMPLIFY, heft_fold_conv_scales},
    {SIMPLIFY, heft_push_constants_into_subgraphs},

    {FIX_SHAPES, heft_fold_shapes},
    {FIX_SHAPES, .on_subject = fold_constants},

    {SPECIALIZE, heft_merge_common_subexpressions},
    {SPECIALIZE, heft_view_gathers},
    {SPECIALIZE, heft_fuse_norms},
    {SPECIALIZE, heft_fuse_gates},
    {SPECIALIZE, heft_fuse_products},

    {FUSE_FOR_DEVICES, .on_placed = heft_fuse_attention},
    {FUSE_FOR_DEVICES, .on_placed = heft_fuse_elementwise},

    {FUSE_FOR_HOST, .on_placed = heft_trim_filters},
    {FUSE_FOR_HOST, .on_placed = heft_scale_filters},
    {FUSE_FOR_HOST, .on_placed = heft_fuse_separable},
    {FUSE_FOR_HOST, .on_placed = heft_fuse_host_attention},
    {FUSE_FOR_HOST, .on_placed = heft_attend_to_caches},
    {FUSE_FOR_HOST, .on_placed = heft_fuse_host_elementwise},
};

static heft_status run_stage(stage which, const subject *self)
{
    for (int i = 0; i < HEFT_COUNT(passes); i++) {
        if (passes[i].stage != which)
            continue;
        if (passes[i].on_graph)
            HEFT_TRY(passes[i].on_graph(self->graph, self->error));
        else if (passes[i].on_placed)
            HEFT_TRY(passes[i].on_placed(self->placed, self->error));
        else
            HEFT_TRY(passes[i].on_subject(self));
        HEFT_TRY(tidy_up(self->graph, which >= FIX_SHAPES, self->error));
        assert(!has_changed_nodes(self->graph));
    }
    return HEFT_OK;
}

heft_status heft_compute_halves_in_float(heft_graph *graph, heft_error *error)
{
    heft_graph_prune(graph);
    return run_stage(WIDEN, &(subject){graph, error});
}

heft_status heft_open_up_attention(heft_graph *graph, heft_error *error)
{
    HEFT_TRY(run_stage(OPEN_UP, &(subject){graph, error}));
    HEFT_FOR_EACH_NODE (node, graph)
        for (int i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph)
                HEFT_TRY(heft_open_up_attention(node->attrs[i].graph, error));
    return HEFT_OK;
}

heft_status heft_simplify(heft_graph *graph, bool for_host, const heft_table *dequantized,
                          heft_fold_budget *budget, heft_error *error)
{
    const subject self = {graph, error, budget, dequantized};
    heft_graph_prune(graph);
    HEFT_TRY(run_stage(FOLD, &self));
    if (for_host)
        HEFT_TRY(run_stage(FOR_HOST, &self));
    HEFT_TRY(run_stage(SIMPLIFY, &self));
    HEFT_FOR_EACH_NODE (node, graph)
        for (int i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph)
                HEFT_TRY(heft_simplify(node->attrs[i].graph, for_host, dequantized, budget, error));
    return HEFT_OK;
}

heft_status heft_specialize(heft_graph *graph, bool fixed, heft_error *error)
{
    const subject self = {graph, error};
    if (fixed)
        HEFT_TRY(run_stage(FIX_SHAPES, &self));
    return run_stage(SPECIALIZE, &self);
}

heft_status heft_fuse_for_devices(const heft_placed_graph *placed, heft_error *error)
{
    return run_stage(FUSE_FOR_DEVICES, &(subject){placed->graph, error, .placed = placed});
}

heft_status heft_fuse_for_host(const heft_placed_graph *placed, heft_error *error)
{
    return run_stage(FUSE_FOR_HOST, &(subject){placed->graph, error, .placed = placed});
}
