#include "pictures/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/system/clock.h"
#include "pipeline/control.h"
#include "support/report.h"

enum {
    BAR_WIDTH = 20
};

static const double redraw_interval_us = 1e5;

heft_meter heft_meter_start(int first, int total)
{
    heft_meter self = {first, total, isatty(STDERR_FILENO), isatty(STDOUT_FILENO), heft_now_us()};
    heft_meter_show(&self, first);
    return self;
}

void heft_meter_make_room(heft_meter *self)
{
    if (!self->shares_terminal)
        return;
    heft_cli_clear_status();
    self->drawn_us = 0;
}

void heft_meter_show(heft_meter *self, int done)
{
    double now_us = heft_now_us();
    if (!self->has_bar || now_us - self->drawn_us < redraw_interval_us)
        return;
    self->drawn_us = now_us;
    char bar[BAR_WIDTH + 1] = "";
    for (int64_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = (i + 1) * self->total <= (int64_t)done * BAR_WIDTH ? '#' : '.';

    char pace[64] = "";
    if (done > self->first) {
        double rate = (done - self->first) * 1e6 / (now_us - self->start_us);
        long left = (long)((self->total - done) / rate);
        snprintf(pace, sizeof pace, ", %.1f/s, %ld:%02ld left", rate, left / 60, left % 60);
    }
    char line[128];
    snprintf(line, sizeof line, "[%s] %d of %d%s", bar, done, self->total, pace);
    heft_cli_status(line);
}

void heft_meter_close(const heft_meter *self, const heft_stream *stream, int skipped)
{
    static const char *const stages[] = {"preprocessing", "the model", "writing"};
    heft_stream_times times = heft_stream_busy_times(stream);
    const double busy_us[] = {times.preprocessing_us, times.model_us, self->writing_us};
    int slowest = 0;
    for (int i = 1; i < HEFT_COUNT(stages); i++)
        if (busy_us[i] > busy_us[slowest])
            slowest = i;

    int count = self->total - self->first;
    double elapsed_us = heft_now_us() - self->start_us;
    char left_out[32] = "";
    if (skipped > 0)
        snprintf(left_out, sizeof left_out, ", %d skipped", skipped);
    heft_cli_note("%d picture%s in %s, %.1f a second%s; the bottleneck was %s (preprocessing %s, "
                  "model %s, writing %s)",
                  count, heft_plural((size_t)count), heft_duration_text(elapsed_us).text,
                  count * 1e6 / elapsed_us, left_out, stages[slowest],
                  heft_duration_text(busy_us[0]).text, heft_duration_text(busy_us[1]).text,
                  heft_duration_text(busy_us[2]).text);
}
