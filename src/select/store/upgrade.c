/* In version 1 the choices were items, each ending with ';':
 *
 *     SITE KERNEL KERNEL_VERSION TUNING ENGINE ENGINE_VERSION      with '-' for no tuning
 *     placement LETTERS
 *     executor NAME
 *     nanoseconds TIME,TIME,...
 */
#include "select/store/upgrade.h"

#include <limits.h>
#include <string.h>

#include "base/numbers/text.h"
#include "select/choices.h"

/* A double holds every time up to this exactly. */
static const int64_t LONGEST_NS = INT64_C(1000000000000000);

static bool read_step(const char *site, char *rest, heft_plan_choices *choices, heft_arena *arena)
{
    const char *kernel = strsep(&rest, " ");
    const char *version = strsep(&rest, " ");
    const char *tuning = strsep(&rest, " ");
    const char *engine = strsep(&rest, " ");
    int64_t number;
    if (!rest || !heft_parse_integer(version, 0, INT_MAX, &number))
        return false;
    heft_step_choice step = {
        .id.site = site,
        .engine = engine,
        .engine_version = rest,
        .kernel = kernel,
        .kernel_version = (int)number,
        .tuning = strcmp(tuning, "-") == 0 ? "" : tuning,
    };
    heft_choices_add_step(choices, &step, arena);
    return true;
}

static bool read_times(char *rest, heft_plan_choices *choices, heft_arena *arena)
{
    while (rest && *rest) {
        int64_t nanoseconds;
        double *times =
            heft_arena_grow(arena, choices->times_us, (size_t)choices->time_count, sizeof *times);
        if (!times || !heft_parse_integer(strsep(&rest, ","), 0, LONGEST_NS, &nanoseconds))
            return false;
        choices->times_us = times;
        times[choices->time_count++] = (double)nanoseconds / 1000;
    }
    return true;
}

static bool read_item(char *rest, heft_plan_choices *choices, heft_arena *arena)
{
    const char *word = strsep(&rest, " ");
    if (!rest)
        return false;
    if (strcmp(word, "nanoseconds") == 0)
        return read_times(rest, choices, arena);
    if (strcmp(word, "placement") == 0)
        choices->placement = rest;
    else if (strcmp(word, "executor") == 0)
        choices->executor = heft_executor_named(rest);
    else
        return read_step(word, rest, choices, arena);
    return true;
}

static bool read_items(char *rest, heft_plan_choices *choices, heft_arena *arena)
{
    while (*rest) {
        char *item = strsep(&rest, ";");
        if (!rest || !read_item(item, choices, arena))
            return false;
    }
    return true;
}

heft_status heft_row_upgrade(heft_row *row, heft_arena *arena, heft_error *error)
{
    if (!heft_row_holds_plan(row) || row->fields[HEFT_FIELD_CHOICES][0] == '{')
        return HEFT_OK;
    const char *old = row->fields[HEFT_FIELD_CHOICES];
    char *items = heft_arena_string(arena, old, strlen(old));
    heft_plan_choices choices = {HEFT_EXECUTOR_AUTO};
    bool is_understood = items && read_items(items, &choices, arena);
    const char *text = is_understood ? heft_choices_format(&choices, arena) : old;
    if (!text || arena->failed)
        return heft_out_of_memory(error);
    row->fields[HEFT_FIELD_CHOICES] = text;
    return HEFT_OK;
}
