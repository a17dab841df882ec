/* Where a run's time goes. */
#ifndef HEFT_CLI_SUPPORT_PROFILE_H
#define HEFT_CLI_SUPPORT_PROFILE_H

#include "support/cli.h"

/* A step of the plan, or all the steps of one operator. Figures are for one run. */
typedef struct heft_cost {
    const char *op;
    double us; /* of a step, the median over the runs */
    double mean_us;
    double deviation_us;
    double *samples; /* one for each run */
    double operations;
    int calls; /* of a step, more than one inside a loop */

    /* Steps only. */
    uintptr_t key; /* its node's address, which tells it from others of the same name */
    const char *node;
    const char *kernel; /* ENGINE/NAME */
    heft_array *shapes; /* of the inputs, then of the first output */
    int shape_count;
} heft_cost;

typedef struct heft_profile {
    heft_cost *steps; /* in the order that they run */
    int step_count;
    heft_cost *operators; /* the slowest first */
    int operator_count;
    double total_us;
    double copies_us; /* in transfers and conversions of layout */
} heft_profile;

/* Runs cli->context, whose inputs are set. */
heft_status heft_profile_take(heft_cli *cli, int runs, heft_profile *profile);

void heft_profile_print(const heft_profile *profile);

/* Adds "steps" and "operators". */
void heft_profile_add_json(const heft_profile *profile, json_t *report);

#endif
