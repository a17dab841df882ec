/* A parallel loop over many small units of work, which each thread takes a range at a time. */
#ifndef HEFT_BASE_THREADS_RANGES_H
#define HEFT_BASE_THREADS_RANGES_H

#include "base/threads/pool.h"

/* Does the units from `first` up to but not including `end`. `worker` is as in heft_loop_body. */
typedef void heft_range_body(const void *argument, int64_t first, int64_t end, int worker);

/* Does `count` units of work, each about as costly as copying `cost` floats. Work too small to
 * repay waking a thread is one direct call. Results must not depend on where ranges are cut. */
void heft_parallel_ranges(heft_share share, int64_t count, int64_t cost, heft_range_body *body,
                          const void *argument);

#endif
