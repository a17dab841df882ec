/* Cost graphs and schedules as JSON, in the format that docs/formats.md describes. */
#ifndef HEFT_SCHEDULE_COST_FILE_H
#define HEFT_SCHEDULE_COST_FILE_H

#include "base/json.h"
#include "schedule/schedule.h"

enum {
    HEFT_COST_FILE_VERSION = 1
};

/* Everything that the graph points to is put in `arena`. The first unknown key gets a warning
 * through `settings`. What is wrong with the graph as a whole, such as a cycle, is found only by
 * scheduling it. */
heft_status heft_cost_graph_from_json(json_t *root, const heft_settings *settings,
                                      heft_arena *arena, heft_cost_graph *graph, heft_error *error);

/* The same, from the text of a file. */
heft_status heft_cost_graph_parse(const char *text, size_t size, const heft_settings *settings,
                                  heft_arena *arena, heft_cost_graph *graph, heft_error *error);

/* These give a new reference, or NULL if out of memory. */
json_t *heft_cost_graph_to_json(const heft_cost_graph *graph);
json_t *heft_schedule_to_json(const heft_cost_graph *graph, const heft_schedule *schedule);

#endif
