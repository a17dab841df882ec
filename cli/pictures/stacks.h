/* A .npy file for each output that is numbers, which grows by a row for each picture. Once the
 * shapes of an output differ, its file is flat, and a second one holds each picture's shape. */
#ifndef HEFT_CLI_PICTURES_STACKS_H
#define HEFT_CLI_PICTURES_STACKS_H

#include "pictures/spool.h"
#include "support/results.h"

/* Set `spool`, and zero the rest. */
typedef struct heft_stacks {
    heft_spool *spool;
    struct heft_stack *items;
    int count;
    int rows;
} heft_stacks;

bool heft_can_stack(const heft_array *array);

/* Appends one picture's results. The caller checks the spool, here and below. */
heft_status heft_stacks_add(heft_stacks *self, const heft_results *results);

/* Brings the files' headers up to date. */
void heft_stacks_write_headers(const heft_stacks *self);

/* Deletes each file of shapes that an earlier job left there for an output that here has none. */
void heft_stacks_remove_old_shapes(const heft_stacks *self, const char *folder);

/* Saves the stacks' state in a job's record, and restores it to resume after `rows` rows. */
json_t *heft_stacks_to_json(const heft_stacks *self);
heft_status heft_stacks_restore(heft_stacks *self, const json_t *list, int rows);

#endif
