/* Graph rewrites, one to a file. The table in passes.c lists them all, in order and by stage, and
 * the functions here each run a stage or a few. A pass may match one operator by name; for a kind
 * of operator it asks the entry's traits (ops/op.h).
 *
 * A pass gets a resolved graph with no dead nodes. It may emit nodes (graph/build.h), edit them and
 * replace values; afterwards the graph is resolved and pruned for it. Until then a node that it
 * changed has no `op`, and a node that it made redundant still counts in its inputs' `uses`
 * unless the pass removes it. */
#ifndef HEFT_PASSES_PASSES_H
#define HEFT_PASSES_PASSES_H

#include "base/table.h"
#include "ops/op.h"
#include "passes/fusion.h"
#include "passes/simplify/fold_constants.h"

/* For every model, optimised or not, since it decides results. It comes before any folding. */
heft_status heft_compute_halves_in_float(heft_graph *graph, heft_error *error);

/* Next, if engines other than simd are to have a part in attention: expands heft.Attention. */
heft_status heft_open_up_attention(heft_graph *graph, heft_error *error);

/* Once for a model, subgraphs included, knowing types and constants but no shapes. Rewrites that
 * make new weights belong here, so that all plans share them. Quantised weights become floats
 * unless the model is `for_host`, since only the host has kernels for them. So do those of the
 * products that `dequantized` names. */
heft_status heft_simplify(heft_graph *graph, bool for_host, const heft_table *dequantized,
                          heft_fold_budget *budget, heft_error *error);

/* For each plan, on a segment whose values have shapes; see shapes.h. If `fixed`, no other shapes
 * will ever come. */
heft_status heft_specialize(heft_graph *graph, bool fixed, heft_error *error);

/* After that, once nodes have devices: the fusions that only GPUs have kernels for. */
heft_status heft_fuse_for_devices(const heft_placed_graph *placed, heft_error *error);

/* Likewise, those that only the engine simd gains from. */
heft_status heft_fuse_for_host(const heft_placed_graph *placed, heft_error *error);

typedef heft_status heft_pass(heft_graph *graph, heft_error *error);

heft_pass heft_unsign_levels;
heft_pass heft_keep_levels;
heft_pass heft_fold_shapes;
heft_pass heft_merge_common_subexpressions;
heft_pass heft_push_constants_into_subgraphs;
heft_pass heft_inline_constant_ifs;
heft_pass heft_widen_halves; /* subgraphs too */
heft_pass heft_expand_attention;
heft_pass heft_attend_to_halves;
heft_pass heft_drop_idle_casts;
heft_pass heft_drop_idle_broadcasts;
heft_pass heft_view_gathers;
heft_pass heft_fold_conv_padding;
heft_pass heft_fold_conv_scales;
heft_pass heft_fuse_norms;
heft_pass heft_fuse_gates;
heft_pass heft_fuse_products;

typedef heft_status heft_placed_pass(const heft_placed_graph *placed, heft_error *error);

heft_placed_pass heft_trim_filters;
heft_placed_pass heft_scale_filters;
heft_placed_pass heft_fuse_separable;
heft_placed_pass heft_fuse_host_attention;
heft_placed_pass heft_attend_to_caches;
heft_placed_pass heft_fuse_attention; /* on GPUs */

/* These two leave the graph resolved, pruned and shaped. */
heft_placed_pass heft_fuse_host_elementwise;
heft_placed_pass heft_fuse_elementwise; /* on GPUs */

/* Leaves alone the products that the table names. */
void heft_use_packed_products(heft_graph *graph, const heft_table *dequantized);

/* Whether heft_inline_constant_ifs has anything to do. */
bool heft_has_constant_if(const heft_graph *graph);

#endif
