/* The texts by which measurements are stored. None holds a name from the model, so that models
 * share results. Changing one strands what users have stored. Each is NULL if memory runs out. */
#ifndef HEFT_SELECT_KEYS_H
#define HEFT_SELECT_KEYS_H

#include "engines/kernel.h"
#include "options/options.h"

/* As in "Conv(float,const float) pads=1,1,1,1 strides=2,2". */
const char *heft_operator_key(const heft_node *node, heft_precision precision, heft_arena *arena);

/* As in "1x3x224x224,64x3x7x7>1x64x112x112". A call without outputs gives the first part. */
const char *heft_shapes_key(const heft_call *call, heft_arena *arena);

/* The layouts that the kernel would read and write at this site, as in "plain,packed>plain".
 * Where it takes what it is given, the order of the axes in memory: "strided0213". */
const char *heft_layouts_key(const heft_kernel *kernel, const heft_site *site, heft_arena *arena);

/* The knobs that are set, as in "rows=6,threads=1". */
const char *heft_tuning_key(const heft_kernel *kernel, heft_tuning tuning, heft_arena *arena);

/* A short digest of an operator's and its shapes' keys, and of how its inputs lie in memory. */
const char *heft_site_key(const char *operator_key, const char *shapes_key, const heft_call *call,
                          heft_arena *arena);

/* A digest of a graph's structure and its constants' shapes. */
const char *heft_graph_key(const heft_graph *graph, heft_arena *arena);

/* How far apart two shapes' keys are: the sum over their dimensions of the doublings from one to
 * the other. Infinite if the ranks differ. */
double heft_shapes_distance(const char *a, const char *b);

/* The options `precision` and `tolerance`: "model", "bf16" or "within 0.01". */
const char *heft_precision_key(const heft_settings *settings, heft_arena *arena);

#endif
