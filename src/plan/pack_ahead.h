/* Packing weights before any shape is known, so that a model's first run does not wait for it. */
#ifndef HEFT_PLAN_PACK_AHEAD_H
#define HEFT_PLAN_PACK_AHEAD_H

#include "plan/cache.h"

/* Packs the weights of the program's matrix products, which lie the same way for all shapes. It
 * does nothing where a first run might choose another packing, and leaves any failure for that run
 * to meet and report. The caller holds the planner's lock. */
void heft_pack_ahead(heft_planner *planner, const heft_program *program);

#endif
