/* A plan: the decisions for one segment, for a bucket of input sizes.
 *
 * It is immutable, and names its operands by number rather than by address, so any number of
 * contexts can run it at once, each through a binding of its own. */
#ifndef HEFT_PLAN_PLAN_H
#define HEFT_PLAN_PLAN_H

#include "base/json.h"
#include "base/table.h"
#include "passes/placement.h"
#include "plan/partition/program.h"
#include "select/fusions.h"

typedef enum heft_step_kind {
    HEFT_STEP_SHAPE,  /* shape arithmetic, done while binding */
    HEFT_STEP_VIEW,   /* nothing to do but find strides and offsets while binding */
    HEFT_STEP_UPLOAD, /* takes a result of shape arithmetic to a device, while binding */
    HEFT_STEP_KERNEL, /* run */
    HEFT_STEP_EMPTY,  /* its outputs were empty, so no kernel was chosen */
} heft_step_kind;

typedef struct heft_step {
    heft_step_kind kind;
    const heft_node *node; /* its operands are its values' ids */

    const heft_device *device; /* NULL for the host */
    heft_precision precision;  /* the lowest that its kernel may compute in */
    heft_share share;
    heft_choice choice;
    double us; /* its kernel's time alone, or what it took in this plan when that was tuned */
    heft_prepared prepared;
    const heft_array **unconverted; /* the inputs' shapes and strides, as the choice saw them */
    heft_layout *input_layouts;
    heft_layout output_layout;
    const heft_fusion_choice *fusion; /* of the group that it belongs to, or NULL */
    const char *reason;               /* why a Reorder or a Copy is there */
} heft_step;

static inline bool heft_step_is_copy(const heft_step *step)
{
    return step->kind == HEFT_STEP_KERNEL && step->choice.chosen->kernel == &heft_copy_kernel;
}

/* What a kernel's step computes in. */
static inline heft_precision heft_step_precision(const heft_step *step)
{
    return step->choice.chosen->kernel->narrows ? step->precision : HEFT_PRECISION_MODEL;
}

/* Buffers are numbered: the context's arenas, then the segment's inputs, then its outputs. */
enum {
    HEFT_NO_BUFFER = -1,
    HEFT_ARENA_BUFFER = 0,
    HEFT_FIRST_INPUT_BUFFER = 1
};

typedef struct heft_operand {
    const heft_value *value; /* NULL for an id that is not in use */
    int buffer;              /* none for constants, shape arithmetic and views of those */
    int block;               /* which of the plan's blocks, if it is in the arena */
} heft_operand;

enum {
    HEFT_NO_BLOCK = -1
};

/* Memory in an arena for one output of a step, and for the views of it. */
typedef struct heft_block {
    int operand;
    int first_step;
    int last_step;
    int region;
    int group_head;  /* unless the plan is one chain: the first block to use the same memory */
    int overwritten; /* the block that it is written over if it can be, or HEFT_NO_BLOCK */
} heft_block;

/* An output that has the memory of an input of its step, in each binding whose shapes allow. */
typedef struct heft_in_place {
    heft_alias_kind kind;
    int input; /* these are operands */
    int whole; /* what the input is a view of, or else the input */
    int output;
} heft_in_place;

/* The blocks that lie in one arena. */
typedef struct heft_region {
    const heft_device *device;
    bool staging; /* on the host, and copied to or from the device */
    int first_block;
    int block_count;
} heft_region;

typedef struct heft_numbers {
    int *items;
    int count;
} heft_numbers;

/* Steps on one device that nothing else comes between. */
typedef struct heft_chain {
    heft_numbers steps;
    heft_numbers parents; /* chains, without those that others imply */
    heft_numbers children;
    int region;          /* its device's */
    double rank_us;      /* the longest path from its start to the end of the plan */
    bool has_near_child; /* on the same device */
    bool has_far_child;
} heft_chain;

typedef struct heft_plan {
    heft_arena arena;
    heft_graph *graph;
    heft_placement targets; /* of the graph's nodes */
    heft_table fusions;     /* from a node's id to the heft_fusion_choice of its group */
    heft_share share;

    heft_step *steps;
    int step_count;
    heft_operand *operands; /* by value id */
    heft_block *blocks;     /* by region, then in order of first step */
    int block_count;
    heft_in_place *in_place; /* in the order of their steps */
    int in_place_count;
    heft_region *regions; /* the host's, then two for each device that is used */
    int region_count;

    const char
        *placement; /* a letter for each node's target; NULL if the host is all that there is */
    heft_execution execution; /* nothing in it is auto */
    bool has_branches;        /* whether any two steps could run at once */
    heft_chain *chains;       /* from the highest rank; none if the plan is one chain */
    int chain_count;
    int host_lanes; /* how many of the host's chains may run at once, each with its own scratch */
    double predicted_us;

    const void **converted; /* constants copied into the layouts that kernels read */
    int converted_count;
} heft_plan;

/* A target's letter in a placement; see heft_selector_targets. */
static inline char heft_target_letter(int target)
{
    return (char)('A' + target);
}

/* NULL if the node belongs to no group that could be fused. */
static inline const heft_fusion_choice *heft_plan_fusion(const heft_plan *plan,
                                                         const heft_node *node)
{
    return heft_table_get(&plan->fusions, &node->id, sizeof node->id);
}

/* A segment, with what it is given. */
typedef struct heft_job {
    heft_segment *segment;
    const heft_array *const *inputs;          /* dense, and on any device unless keyed */
    const heft_device *const *output_devices; /* NULL if all outputs end up on the host */
    const heft_plan_choices *choices;         /* a plan file's for it, or NULL */
} heft_job;

static inline const heft_device *heft_job_output_device(const heft_job *job, int output)
{
    return job->output_devices ? job->output_devices[output] : NULL;
}

/* Without `weights` the plan is a draft: it has its steps and their times, but cannot be run. */
heft_status heft_plan_decide(const heft_job *job, const heft_selector *selector,
                             const heft_strategy *strategy, heft_weights *weights, heft_plan **plan,
                             heft_error *error);

/* Gives its kernels, in order, these times. */
void heft_plan_set_times(heft_plan *plan, const double *times_us);

/* What placing the job would weigh, in the format of docs/formats.md. */
heft_status heft_plan_costs(const heft_job *job, const heft_selector *selector, const char *layers,
                            json_t **costs, heft_error *error);

void heft_plan_destroy(heft_plan *plan, heft_weights *weights);

#endif
