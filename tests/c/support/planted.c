#include "support/planted.h"

#include <math.h>
#include <string.h>

#include "support/simulated_time.h"
#include "tune/clock.h"

planted_engine planted[PLANTED_ENGINES];

static const char *rejects(const planted_engine *self, const heft_site *site)
{
    bool refused = self->refused_op && heft_node_is(site->call.node, self->refused_op);
    return refused ? "it refuses this operator" : NULL;
}

static int tunings(const planted_engine *self, heft_tuning *list)
{
    list[0] = (heft_tuning){{1}};
    return self->has_tuning;
}

static heft_status fail_if(const planted_engine *self, planted_fault fault, const heft_site *site,
                           const char *stage)
{
    if (self->fault != fault)
        return HEFT_OK;
    return heft_fail(site->call.error, HEFT_UNSUPPORTED, "a planted fault in %s", stage);
}

static void take_time(const planted_engine *self, const heft_site *site)
{
    static const heft_node *previous;
    int us = self->delay_us;
    if (heft_node_is(site->call.node, "Cos"))
        us += self->cosine_delay_us;
    if (site->call.node != previous)
        us += self->switching_delay_us;
    previous = site->call.node;
    simulated_time_pass(us > 0 && !site->tuning.knobs[0] ? us : 1);
}

static heft_status run(planted_engine *self, const heft_site *site)
{
    self->runs++;
    HEFT_TRY(fail_if(self, FAILS_TO_RUN, site, "run"));
    take_time(self, site);
    if (self->fault == WRITES_NOTHING)
        return HEFT_OK;

    const float *x = site->call.inputs[0]->data;
    float *y = site->call.outputs[0]->data;
    int64_t count = heft_array_count(site->call.outputs[0]);
    bool sine = heft_node_is(site->call.node, "Sin");
    for (int64_t i = 0; i < count; i++)
        y[i] = sine ? sinf(x[i]) : cosf(x[i]);
    if (self->fault == SLIGHTLY_WRONG)
        y[count - 1] += 0.01f;
    return HEFT_OK;
}

static const char *load(planted_engine *self)
{
    self->loads++;
    return self->version;
}

static const char *describe(void)
{
    return "its library was not found";
}

static const heft_signature signatures[] = {{HEFT_OPS("Sin", "Cos")}, {0}};

/* A kernel's functions are not told which kernel they belong to, so each needs its own. */
#define PLANT(id, index)                                                                           \
    static const char *id##_rejects(const heft_site *site)                                         \
    {                                                                                              \
        return rejects(&planted[index], site);                                                     \
    }                                                                                              \
    static heft_layout id##_input_layout(const heft_site *site, int input)                         \
    {                                                                                              \
        (void)site, (void)input;                                                                   \
        return planted[index].layout;                                                              \
    }                                                                                              \
    static heft_layout id##_output_layout(const heft_site *site)                                   \
    {                                                                                              \
        return id##_input_layout(site, 0);                                                         \
    }                                                                                              \
    static double id##_estimate(const heft_site *site)                                             \
    {                                                                                              \
        (void)site;                                                                                \
        return planted[index].estimate_us;                                                         \
    }                                                                                              \
    static int id##_tunings(const heft_site *site, heft_tuning list[HEFT_MAX_TUNINGS])             \
    {                                                                                              \
        (void)site;                                                                                \
        return tunings(&planted[index], list);                                                     \
    }                                                                                              \
    static heft_status id##_prepare(heft_site *site, heft_weights *weights)                        \
    {                                                                                              \
        (void)weights;                                                                             \
        return fail_if(&planted[index], FAILS_TO_PREPARE, site, "prepare");                        \
    }                                                                                              \
    static heft_status id##_bind(heft_site *site)                                                  \
    {                                                                                              \
        return fail_if(&planted[index], FAILS_TO_BIND, site, "bind");                              \
    }                                                                                              \
    static heft_status id##_run(const heft_site *site)                                             \
    {                                                                                              \
        return run(&planted[index], site);                                                         \
    }                                                                                              \
    static heft_kernel id##_kernel = {                                                             \
        .engine = #id,                                                                             \
        .name = #id "_wave",                                                                       \
        .signatures = signatures,                                                                  \
        .rejects = id##_rejects,                                                                   \
        .input_layout = id##_input_layout,                                                         \
        .output_layout = id##_output_layout,                                                       \
        .estimate = id##_estimate,                                                                 \
        .knobs = {"haste"},                                                                        \
        .tunings = id##_tunings,                                                                   \
        .prepare = id##_prepare,                                                                   \
        .bind = id##_bind,                                                                         \
        .run = id##_run,                                                                           \
    };                                                                                             \
    static const heft_kernel *const *id##_kernels(heft_isa isa)                                    \
    {                                                                                              \
        static const heft_kernel *const kernels[] = {&id##_kernel, NULL};                          \
        (void)isa;                                                                                 \
        id##_kernel.version = planted[index].kernel_version;                                       \
        return kernels;                                                                            \
    }                                                                                              \
    static const char *id##_version(void)                                                          \
    {                                                                                              \
        return load(&planted[index]);                                                              \
    }                                                                                              \
    static const heft_engine id##_engine = {#id, id##_kernels, id##_version, describe}

PLANT(alpha, ALPHA);
PLANT(beta, BETA);
PLANT(gamma, GAMMA);

static const char *hardware(const heft_device *device)
{
    (void)device;
    return "this rig";
}

static const heft_engine *const engines[] = {&alpha_engine, &beta_engine, &gamma_engine,
                                             &heft_reference_engine, NULL};

heft_device planted_device = {"rig", hardware};
static const heft_clock simulated_clock = {simulated_now_us};
heft_platform planted_platform = {&planted_device, engines, .clock = &simulated_clock};

void reset_planted_engines(void)
{
    for (int i = 0; i < PLANTED_ENGINES; i++)
        planted[i] = (planted_engine){"1.0", .kernel_version = 1, .estimate_us = 10 * (i + 1)};
    planted_device.engine_order = NULL;
}
