/* A graph cut into stages at the points where shapes depend on data.
 *
 * Within a segment every shape follows from the shapes of its inputs and the data of a few of
 * them, so it can be planned as a whole. Dynamic and control nodes run between segments. Values
 * pass from stage to stage in numbered slots. */
#ifndef HEFT_PLAN_PARTITION_PROGRAM_H
#define HEFT_PLAN_PARTITION_PROGRAM_H

#include "base/table.h"
#include "ops/op.h"

typedef struct heft_segment {
    const heft_graph *graph;
    const bool *keyed; /* for each input, whether shapes depend on its data */
    bool fixed;        /* whether its inputs can have only one set of shapes */

    const struct heft_selector *selector; /* in place of the planner's; or NULL */
    const heft_table *dequantized;        /* may be NULL; see plan/place/dequantized.h */

    struct heft_cached_plan *plans; /* the most recently used first; see plan/cache.h */
    struct heft_plan *packed_ahead; /* or NULL; see plan/pack_ahead.h */
} heft_segment;

typedef struct heft_stage {
    heft_segment *segment; /* NULL if the stage is a node */
    const heft_node *node;
    const struct heft_program *bodies[2]; /* a control node's: its body, or then and else */

    int *inputs; /* slots; -1 where absent */
    int input_count;
    int first_output; /* the outputs' slots follow on from this one */
    int output_count;
} heft_stage;

typedef struct heft_program {
    const heft_graph *graph; /* its inputs have the first slots */
    heft_stage *stages;
    int stage_count;
    int slot_count;
    const heft_array **constants; /* for each slot; NULL unless it holds a constant */
    bool *host_only;              /* for each slot, whether the host itself has to read it */

    /* For each of the graph's inputs, the segment that may write over it because it is the last to
     * read it, or NULL. Any other kind of stage may hand on what it reads, without a copy. */
    const heft_segment **last_readers;

    /* For each output, the slot where it is made and the slot where it is handed over. They differ
     * when it must be copied, so that every output has memory of its own. */
    int *sources;
    int *results;
} heft_program;

/* `fixed` says for each of the graph's inputs whether it can have only one shape; NULL if none.
 * The program lives in the graph's arena. */
heft_status heft_program_build(heft_graph *graph, const bool *fixed, const heft_program **program,
                               heft_error *error);

/* Calls `visit` on each segment, those of bodies included. */
void heft_program_visit(const heft_program *program, void (*visit)(void *, heft_segment *),
                        void *user);

#endif
