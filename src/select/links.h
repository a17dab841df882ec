/* What it costs to get work and data to a device and back: as measured, or else round figures. */
#ifndef HEFT_SELECT_LINKS_H
#define HEFT_SELECT_LINKS_H

#include "select/selector.h"
#include "select/strategy.h"

typedef enum heft_link_kind {
    HEFT_UPLOAD,
    HEFT_DOWNLOAD,
    HEFT_WAKE_UP, /* from handing over work until a waiting thread has it; it moves no bytes */
    HEFT_LINK_KINDS
} heft_link_kind;

typedef struct heft_link {
    double latency_us;
    double bytes_per_us;
    heft_provenance provenance;
} heft_link;

/* The host, which is NULL, has only a wake-up: that of a worker. */
heft_status heft_link_find(const heft_selector *selector, const heft_strategy *strategy,
                           const heft_device *device, heft_link_kind kind, heft_arena *arena,
                           heft_link *link, heft_error *error);

/* The row for one measurement. A field is NULL if memory runs out. */
heft_row heft_link_row(const heft_selector *selector, const heft_device *device,
                       heft_link_kind kind, size_t bytes, double us, heft_arena *arena);

#endif
