/* How a run on pictures is getting on, on standard error. */
#ifndef HEFT_CLI_PICTURES_PROGRESS_H
#define HEFT_CLI_PICTURES_PROGRESS_H

#include "support/cli.h"

typedef struct heft_meter {
    int first; /* the pictures that were done before it began */
    int total;
    bool has_bar;
    bool shares_terminal; /* with the results */
    double start_us;
    double drawn_us;
    double writing_us; /* the caller adds to it */
} heft_meter;

heft_meter heft_meter_start(int first, int total);

/* These go before and after results are printed. Only a terminal gets a bar. */
void heft_meter_make_room(heft_meter *self);
void heft_meter_show(heft_meter *self, int done);

/* The closing line, with the stage that was the bottleneck. */
void heft_meter_close(const heft_meter *self, const heft_stream *stream, int skipped);

#endif
