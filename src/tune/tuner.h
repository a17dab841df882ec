/* Finds the fastest plans by measuring, in four stages:
 *
 *   links.h           the copies to and from each device;
 *   measure_steps.h   the kernels for each costly step, on each target in turn;
 *   compare_fusions.h the fused and the unfused form of each group that may have either;
 *   compare_plans.h   whole plans, which different strategies make from those measurements.
 *
 * The tuner decides nothing itself. It adds rows to the selector's measurements, and the plans that
 * are decided afterwards follow them. */
#ifndef HEFT_TUNE_TUNER_H
#define HEFT_TUNE_TUNER_H

#include "plan/bind/binding.h"
#include "tune/clock.h"

typedef struct heft_tally {
    int measured;   /* steps that differ in operator or shape */
    int reused;     /* those that had been measured before */
    int unmeasured; /* those that the budget did not reach */
    int failures;   /* candidates that failed or were wrong */

    /* All jobs' plans by estimates, and as tuned. Zero if none had to be timed. */
    double before_us;
    double after_us;
} heft_tally;

/* Set the first five fields, and zero the rest. Errors go to the workspace. */
typedef struct heft_tuner {
    const heft_selector *selector;
    heft_team *team;
    double deadline_us;
    heft_progress_callback *progress; /* may be NULL */
    void *progress_user;

    const char *layers; /* as in a heft_strategy; may be set too */

    heft_tally tally;
    int ruled_out;         /* failures of candidates that a plan could have used until then */
    bool has_open_fusions; /* whether a plan has had a group that may be fused or not */
    heft_progress status;
    heft_workspace workspace;
    heft_weights *weights;
} heft_tuner;

/* The jobs' inputs are real ones, on the host.
 * What it learns goes to the selector's measurements step by step, so stopping early loses little.
 */
heft_status heft_tune_jobs(heft_tuner *tuner, const heft_job *jobs, int job_count);

static inline const heft_clock *heft_tuner_clock(const heft_tuner *tuner)
{
    return heft_platform_clock(tuner->selector->platform);
}

static inline double heft_tuner_now_us(const heft_tuner *tuner)
{
    return heft_tuner_clock(tuner)->now_us();
}

/* Tells the caller what is going on. HEFT_CANCELLED if the caller has had enough. */
heft_status heft_tuner_report(heft_tuner *tuner);

/* Whether the options leave room for branches that each take half the threads. */
static inline bool heft_may_divide_cores(const heft_settings *settings)
{
    int executor = settings->execution.executor;
    return settings->threads > 1 && settings->scheduler != HEFT_SCHEDULER_FIRST &&
           (executor == HEFT_EXECUTOR_AUTO || executor == HEFT_EXECUTOR_PARALLEL);
}

#endif
