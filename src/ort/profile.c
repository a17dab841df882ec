#include "ort/profile.h"

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory/alloc.h"
#include "base/memory/arena.h"
#include "base/system/clock.h"
#include "base/system/new_file.h"

struct heft_ort_profile {
    heft_arena arena;
    const char *name; /* as the client's prefix begins it */
    const char *path; /* absolute, since the client may change its folder */
    const char *trace;
    uint64_t start_ns;
    double opening_us;
    pid_t process;
    _Atomic bool has_ended;
};

static uint64_t now_ns(void)
{
    return (uint64_t)(heft_read_clock_us(CLOCK_REALTIME) * 1e3);
}

static void name_files(heft_ort_profile *self, const char *folder, const char *prefix, uint64_t ms)
{
    const time_t seconds = (time_t)(ms / 1000);
    struct tm local;
    char moment[32];
    strftime(moment, sizeof moment, "%Y-%m-%d_%H-%M-%S", localtime_r(&seconds, &local));
    self->name =
        heft_arena_printf(&self->arena, "%s_%s_%03d.json", prefix, moment, (int)(ms % 1000));
    if (self->name)
        self->path = heft_arena_printf(&self->arena, "%s/%s", folder, self->name);
    if (self->path)
        self->trace = heft_arena_printf(&self->arena, "%s.trace", self->path);
}

heft_status heft_ort_profile_create(const char *prefix, heft_ort_profile **profile,
                                    heft_error *error)
{
    char folder[PATH_MAX] = "";
    if (prefix[0] != '/' && !getcwd(folder, sizeof folder))
        return heft_fail(error, HEFT_IO_ERROR, "cannot place the profile: %s", strerror(errno));
    heft_ort_profile *self = *profile = heft_alloc(1, sizeof *self);
    if (!self)
        return heft_out_of_memory(error);
    self->start_ns = now_ns();
    self->process = getpid();
    uint64_t ms = self->start_ns / 1000000;
    do
        name_files(self, folder, prefix, ms++);
    while (!self->arena.failed && (!access(self->path, F_OK) || !access(self->trace, F_OK)));
    self->has_ended = self->arena.failed;
    return self->arena.failed ? heft_out_of_memory(error) : HEFT_OK;
}

const char *heft_ort_profile_trace(const heft_ort_profile *profile)
{
    return profile->trace;
}

void heft_ort_profile_note_opened(heft_ort_profile *profile)
{
    if (profile)
        profile->opening_us = (double)(int64_t)(now_ns() - profile->start_ns) / 1e3;
}

uint64_t heft_ort_profile_start_ns(const heft_ort_profile *profile)
{
    return profile ? profile->start_ns : 0;
}

/* ---- Converting ---- */

typedef struct converting {
    const heft_ort_profile *profile;
    FILE *trace;
    json_t *providers; /* by the number of a track */
} converting;

/* NULL for an event that is not a step's. */
static json_t *convert(const converting *self, json_t *event)
{
    json_t *details = json_object_get(event, "args");
    json_t *thread = json_object_get(event, "tid");
    char track[32];
    snprintf(track, sizeof track, "%" JSON_INTEGER_FORMAT, json_integer_value(thread));
    const char *category = json_string_value(json_object_get(event, "cat"));
    const char *node = json_string_value(json_object_get(details, "node"));
    const char *track_name = json_string_value(json_object_get(details, "name"));
    if (track_name) /* as in "thread 7" or "cuda:0 stream 1" */
        json_object_set_new(self->providers, track, json_string(heft_ort_provider_of(track_name)));
    if (!node || !category || strcmp(category, "queueing") == 0)
        return NULL;
    const double start = json_number_value(json_object_get(event, "ts"));
    const json_int_t bytes = (json_int_t)json_number_value(json_object_get(details, "bytes"));
    return json_pack(
        "{ss ss+ sO sf sO s{sO sO so sO sO}}", "cat", "Node", "name", node, "_kernel_time", "tid",
        thread, "ts", start + self->profile->opening_us, "dur", json_object_get(event, "dur"),
        "args", "op_name", json_object_get(event, "name"), "provider",
        json_object_get(self->providers, track), "output_size",
        json_sprintf("%" JSON_INTEGER_FORMAT, bytes), "engine", json_object_get(details, "engine"),
        "kernel", json_object_get(details, "kernel"));
}

static void write_event(const converting *self, json_t *event, const char *before, FILE *stream)
{
    if (!event)
        return;
    json_object_set_new(event, "ph", json_string("X"));
    json_object_set_new(event, "pid", json_integer(self->profile->process));
    fputs(before, stream);
    json_dumpf(event, stream, JSON_ENSURE_ASCII);
    json_decref(event);
}

/* The trace has an event on each line. A run in progress may have written half of the last. */
static void write_profile(FILE *stream, const void *contents)
{
    const converting *self = contents;
    fputs("[\n", stream);
    write_event(self,
                json_pack("{ss ss si si sf s{}}", "cat", "Session", "name",
                          "session_initialization", "tid", 0, "ts", 0, "dur",
                          self->profile->opening_us, "args"),
                "", stream);
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, self->trace) > 0;) {
        json_t *event = json_loads(line, JSON_DISABLE_EOF_CHECK, NULL);
        write_event(self, convert(self, event), ",\n", stream);
        json_decref(event);
    }
    free(line);
    fputs("\n]\n", stream);
}

heft_status heft_ort_profile_end(heft_ort_profile *profile, const char **name, heft_error *error)
{
    *name = "";
    if (!profile || profile->process != getpid() || atomic_exchange(&profile->has_ended, true))
        return HEFT_OK;
    converting self = {profile, fopen(profile->trace, "re")};
    if (!self.trace && errno == ENOENT) /* the option `trace` named another file */
        return HEFT_OK;
    if (!self.trace)
        return heft_fail(error, HEFT_IO_ERROR, "cannot read '%s': %s", profile->trace,
                         strerror(errno));
    self.providers = json_object();
    const heft_status status = heft_write_file(profile->path, write_profile, &self, error);
    json_decref(self.providers);
    fclose(self.trace);
    HEFT_TRY(status);
    unlink(profile->trace);
    *name = profile->name;
    return HEFT_OK;
}

void heft_ort_profile_release(heft_ort_profile *profile)
{
    if (!profile)
        return;
    const char *name;
    heft_error unheard;
    heft_ort_profile_end(profile, &name, &unheard);
    heft_arena_release(&profile->arena);
    heft_free(profile);
}
