/* The operators of tests/data/session/custom_ops.onnx, of the domain org.test:
 *   Scale      pure: multiplies by its attribute `factor`;
 *   Count      adds the number of times that its node has run;
 *   Positive   dynamic, and without state of its own: the places of the positive elements. */
#ifndef HEFT_TESTS_SUPPORT_CUSTOM_OPS_H
#define HEFT_TESTS_SUPPORT_CUSTOM_OPS_H

#include <stdatomic.h>

#include "ops/custom.h"

enum {
    SCALE_OP,
    COUNT_OP,
    POSITIVE_OP,
    CUSTOM_OP_COUNT,
    STATEFUL_NODES = 11 /* in the file, counting a function's once for each call */
};

extern const heft_custom_op custom_ops[CUSTOM_OP_COUNT];

/* Their user data. */
typedef struct custom_tally {
    int created;
    int destroyed;
    int failing_creation; /* counted from 1; or 0 */
    atomic_int scalings;
    bool forgets_output;
} custom_tally;

extern custom_tally custom_seen;

heft_status open_with_custom_ops(const heft_custom_op *ops, int count, const heft_options *options,
                                 heft_model **model, heft_error *error);

#endif
