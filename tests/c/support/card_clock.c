/* The clock by which models on the card are tuned. Whether two steps really overlap is up to the
 * system's scheduler, so a plan's time is worked out from its chains instead. */
#include <math.h>

#include "support/card.h"
#include "support/check.h"
#include "support/simulated_time.h"

enum {
    MOST_CHAINS = 64,
    MOST_LANES = 8
};

static double step_us(const heft_step *step)
{
    if (step->kind != HEFT_STEP_KERNEL)
        return 0;
    if (heft_step_is_copy(step))
        return time_of(COPY, &card_device, 1);
    return time_of(work_of(step->node), step->device, step->share.threads);
}

static double sequential_us(const heft_plan *plan)
{
    double us = 0;
    for (int i = 0; i < plan->step_count; i++)
        us += step_us(&plan->steps[i]);
    return us;
}

static double *first_free(double *lanes, int count)
{
    double *lane = lanes;
    for (int i = 1; i < count; i++)
        if (lanes[i] < *lane)
            lane = &lanes[i];
    return lane;
}

/* Chains are in order of rank, so each comes after its parents. The card does one at a time. */
static double parallel_us(const heft_plan *plan)
{
    double finish_us[MOST_CHAINS] = {0};
    double host_lanes[MOST_LANES] = {0};
    double card_lane = 0;
    double end_us = 0;
    assert_true(plan->chain_count <= MOST_CHAINS && plan->host_lanes <= MOST_LANES);
    for (int i = 0; i < plan->chain_count; i++) {
        const heft_chain *chain = &plan->chains[i];
        double *lane = chain->region ? &card_lane : first_free(host_lanes, plan->host_lanes);
        for (int k = 0; k < chain->parents.count; k++)
            *lane = fmax(*lane, finish_us[chain->parents.items[k]]);
        for (int k = 0; k < chain->steps.count; k++)
            *lane += step_us(&plan->steps[chain->steps.items[k]]);
        finish_us[i] = *lane;
        end_us = fmax(end_us, *lane);
    }
    return end_us;
}

static double plan_us(const heft_plan *plan)
{
    bool overlaps = plan->execution.executor == HEFT_EXECUTOR_PARALLEL && plan->chain_count > 0;
    return overlaps ? parallel_us(plan) : sequential_us(plan);
}

const heft_clock card_clock = {simulated_now_us, plan_us};
