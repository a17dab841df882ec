/* Times are by the host's clock, and so include queueing the work and waiting for it. */
#include "tune/links.h"

#include <semaphore.h>

#include "base/numbers/statistics.h"
#include "base/system/clock.h"
#include "select/links.h"

enum {
    TRIES = 7,
    SMALL_COPY = 64,
    LARGE_COPY = 4 << 20
};

/* A worker that has not come by then is busy elsewhere. */
static const double patience_us = 1000;

typedef struct gauge {
    heft_tuner *tuner;
    const heft_device *device;
    heft_error *error;
    heft_arena arena;
    heft_rows rows;
    heft_queue queue;
    void *on_host;
    void *on_device;
} gauge;

static heft_status copy(gauge *self, heft_link_kind kind, size_t bytes)
{
    if (kind == HEFT_UPLOAD)
        HEFT_TRY(heft_queue_copy(&self->queue, HEFT_TO_DEVICE, self->on_device, self->on_host,
                                 bytes, self->error));
    else
        HEFT_TRY(heft_queue_copy(&self->queue, HEFT_TO_HOST, self->on_host, self->on_device, bytes,
                                 self->error));
    return heft_queue_finish(&self->queue, self->error);
}

static void post(void *semaphore, bool succeeded)
{
    (void)succeeded;
    sem_post(semaphore);
}

static heft_status hear_from_device(gauge *self)
{
    sem_t heard;
    sem_init(&heard, 0, 0);
    heft_status status = self->device->driver->notify(&self->queue, post, &heard, self->error);
    while (status == HEFT_OK && sem_wait(&heard) != 0)
        continue; /* a signal came */
    sem_destroy(&heard);
    return status;
}

/* The caller's task lasts until a worker has begun the other. */
static void wait_for_worker(void *arrived, int64_t index, int worker)
{
    _Atomic bool *flag = arrived;
    if (worker != 0)
        *flag = true;
    double start = heft_now_us();
    while (index == 0 && !*flag && heft_now_us() < start + patience_us)
        continue;
}

static heft_status try_once(gauge *self, heft_link_kind kind, size_t bytes)
{
    if (self->device)
        return kind == HEFT_WAKE_UP ? hear_from_device(self) : copy(self, kind, bytes);
    _Atomic bool arrived = false;
    heft_parallel_for((heft_share){2, self->tuner->selector->settings->spin_us}, 2, wait_for_worker,
                      (void *)&arrived);
    return HEFT_OK;
}

static heft_status measure(gauge *self, heft_link_kind kind, size_t bytes)
{
    double times[TRIES];
    for (int i = 0; i < TRIES; i++) {
        double start = heft_tuner_now_us(self->tuner);
        HEFT_TRY(try_once(self, kind, bytes));
        times[i] = heft_tuner_now_us(self->tuner) - start;
    }
    heft_row row = heft_link_row(self->tuner->selector, self->device, kind, bytes,
                                 heft_quantile(times, TRIES, 0.5), &self->arena);
    return heft_rows_add(&self->rows, &row, &self->arena, self->error);
}

static heft_status measure_copies(gauge *self)
{
    HEFT_TRY(heft_queue_open(&self->queue, self->device, self->error));
    HEFT_TRY(heft_device_allocate(self->device, LARGE_COPY, &self->on_device, self->error));
    self->on_host = heft_arena_alloc(&self->arena, LARGE_COPY, 1);
    if (!self->on_host)
        return heft_out_of_memory(self->error);
    for (heft_link_kind kind = HEFT_UPLOAD; kind <= HEFT_DOWNLOAD; kind++) {
        HEFT_TRY(measure(self, kind, SMALL_COPY));
        HEFT_TRY(measure(self, kind, LARGE_COPY));
    }
    return HEFT_OK;
}

static heft_status measure_all(gauge *self)
{
    const heft_selector *selector = self->tuner->selector;
    heft_link known;
    HEFT_TRY(heft_link_find(selector, &(heft_strategy){0}, self->device, HEFT_WAKE_UP, &self->arena,
                            &known, self->error));
    if (known.provenance >= HEFT_FROM_STORE && selector->settings->tune != HEFT_TUNE_ALL)
        return HEFT_OK;
    if (self->device)
        HEFT_TRY(measure_copies(self));
    HEFT_TRY(measure(self, HEFT_WAKE_UP, 0));
    return heft_measurement_cache_add(selector->measurements, &self->rows, self->error);
}

heft_status heft_measure_links(heft_tuner *tuner, const heft_device *device)
{
    gauge self = {tuner, device, &tuner->workspace.error};
    heft_status status = measure_all(&self);
    heft_queue_close(&self.queue);
    heft_device_free(device, self.on_device);
    heft_arena_release(&self.arena);
    return status;
}
