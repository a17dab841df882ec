/* Times each group of nodes that may be fused, in a plan that fuses all of them and in one that
 * fuses none. */
#ifndef HEFT_TUNE_COMPARE_FUSIONS_H
#define HEFT_TUNE_COMPARE_FUSIONS_H

#include "tune/tuner.h"

/* Unless `again`, it does nothing for a job whose groups have all been measured. */
heft_status heft_compare_fusions(heft_tuner *tuner, const heft_job *job, bool again,
                                 double deadline_us);

#endif
