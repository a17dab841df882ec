#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers/random.h"
#include "base/system/clock.h"
#include "support/card.h"
#include "support/check.h"
#include "support/simulated_time.h"

card_conduct card;
card_tally tally;

static const char *const ops[] = {"Sin", "Cos", "Tanh", "Add", NULL};
static const heft_signature signatures[] = {{ops}, {0}};

void reset_tally(void)
{
    memset(&tally, 0, sizeof tally);
}

void reset_card(void)
{
    memset(&card, 0, sizeof card);
    card.estimate_us = 10;
    reset_tally();
    card_device.limits.memory_bytes = (size_t)1 << 30;
}

/* The counters order nothing, or they would hide races from ThreadSanitizer. */
static int bump(_Atomic int *counter, int by)
{
    return atomic_fetch_add_explicit(counter, by, memory_order_relaxed) + by;
}

static void meet(void)
{
    double deadline_us = heft_now_us() + PATIENCE_SECONDS * 1e6;
    bump(&tally.arrivals, 1);
    while (tally.arrivals < card.meeting_size && !tally.stood_up) {
        usleep(100);
        tally.stood_up = heft_now_us() > deadline_us;
    }
}

static void dawdle(int us)
{
    static _Thread_local uint64_t random;
    simulated_time_pass(us);
    if (!card.sleeps)
        us = 0;
    if (card.jitter_us > 0 && heft_random_bits(&random) % 4 == 0)
        us += (int)(heft_random_bits(&random) % (uint64_t)card.jitter_us);
    if (us > 0)
        usleep((useconds_t)us);
}

static void compute(const card_task *task)
{
    const float *a = task->from[0];
    const float *b = task->from[1];
    float *y = task->to;
    for (size_t i = 0; i < task->bytes / sizeof(float); i++) {
        if (task->work == ADD)
            y[i] = a[i] + b[i];
        else if (task->work == TANH)
            y[i] = tanhf(a[i]);
        else
            y[i] = task->work == SIN ? sinf(a[i]) : cosf(a[i]);
    }
}

bool do_task(const card_task *task, int us)
{
    int at_once = bump(&tally.in_progress, 1);
    if (at_once > atomic_load_explicit(&tally.most_at_once, memory_order_relaxed))
        atomic_store_explicit(&tally.most_at_once, at_once, memory_order_relaxed);
    bump(task->work == COPY ? &tally.copies : &tally.steps, 1);
    if (card.on_step && task->work != COPY)
        card.on_step(task->node);
    bump(&tally.arrivals, card.counts_as_arrival[task->work]);
    if (card.meets[task->work])
        meet();
    dawdle(us);
    if (task->work == COPY)
        memcpy(task->to, task->from[0], task->bytes);
    else
        compute(task);
    if (task->error != 0)
        *(float *)task->to += task->error;
    bump(&tally.in_progress, -1);
    return task->work == COPY || bump(&card.steps_until_failure, -1) != 0;
}

card_work work_of(const heft_node *node)
{
    card_work work = SIN;
    while (work < COPY && !heft_node_is(node, ops[work]))
        work++;
    return work;
}

int time_of(card_work work, const heft_device *device, int threads)
{
    int us =
        device ? card.card_us[work] : card.host_us[work] + card.us_for_each_thread * (threads - 1);
    return us > 0 ? us : 1;
}

static const char *rejects(const heft_site *site)
{
    return site->device && card.card_us[work_of(site->call.node)] == UNSUPPORTED ? "the card cannot"
                                                                                 : NULL;
}

static double estimate(const heft_site *site)
{
    (void)site;
    return card.estimate_us;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    return fail_on(CARD_FAILS_TO_COMPILE, site->call.error);
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    card_task task = {work_of(site->call.node), call->node->name, call->outputs[0]->data,
                      .bytes = heft_array_bytes(call->outputs[0])};
    task.from[0] = call->inputs[0]->data;
    task.from[1] = call->inputs[call->input_count - 1]->data;
    if (site->device) {
        HEFT_TRY(fail_on(CARD_FAILS_TO_LAUNCH, call->error));
        bump(&tally.steps_on_card, 1);
        task.error = card.fault == CARD_MISCOMPUTES ? 1 : 0;
        return queue_task(site->queue, &task, call->error);
    }
    if (!do_task(&task, time_of(task.work, NULL, site->share.threads)))
        return heft_fail(call->error, HEFT_BAD_INPUT, "a planted failure");
    return HEFT_OK;
}

static const heft_kernel *const *host_kernels(heft_isa isa)
{
    static const heft_kernel kernel = {"desk",
                                       "desk_wave",
                                       1,
                                       .signatures = signatures,
                                       .rejects = rejects,
                                       .estimate = estimate,
                                       .run = run};
    static const heft_kernel *const kernels[] = {&kernel, NULL};
    (void)isa;
    return kernels;
}

static const heft_kernel *const *card_kernels(heft_isa isa)
{
    static const heft_kernel kernel = {"card",
                                       "card_wave",
                                       1,
                                       .signatures = signatures,
                                       .rejects = rejects,
                                       .estimate = estimate,
                                       .prepare = prepare,
                                       .run = run};
    static const heft_kernel *const kernels[] = {&kernel, NULL};
    (void)isa;
    return kernels;
}

static const heft_engine host_engine = {"desk", host_kernels};
static const heft_engine card_engine = {"card", card_kernels, .devices = HEFT_OPENCL};
static const heft_engine *const engines[] = {&host_engine, &card_engine, &heft_reference_engine,
                                             NULL};
static const heft_device_family *const families[] = {&card_family, NULL};

const heft_platform card_platform = {&heft_cpu_device, engines, "", families, &card_clock};
