/* Measures what it costs to reach each device; see select/links.h. */
#ifndef HEFT_TUNE_LINKS_H
#define HEFT_TUNE_LINKS_H

#include "tune/tuner.h"

/* Those that the measurement cache lacks, or all under tune=all. */
heft_status heft_measure_links(heft_tuner *tuner, const heft_device *device);

#endif
