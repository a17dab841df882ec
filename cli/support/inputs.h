/* A model's inputs, from files or made up. */
#ifndef HEFT_CLI_SUPPORT_INPUTS_H
#define HEFT_CLI_SUPPORT_INPUTS_H

#include "base/table.h"
#include "support/cli.h"

extern const heft_flag heft_input_flags[]; /* --input and --custom-ops */
extern const heft_flag heft_shape_flags[]; /* --dim and --shape */

typedef struct heft_inputs {
    /* One for each input of the model. The type is HEFT_NO_TYPE until it has a value. */
    heft_array *values;
    const heft_array **shapes; /* likewise, from --shape; NULL where there is none */
    heft_table dims;           /* the int64_t sizes of named dimensions, as far as they are known */
    int count;
    bool has_guessed_sizes;
} heft_inputs;

/* Reads the flags above, and the files that they name. */
heft_status heft_inputs_read(heft_cli *cli, heft_inputs *inputs);

/* The same, with these words in place of the values of --dim and --input. */
heft_status heft_inputs_read_words(heft_cli *cli, heft_words dims, heft_words files,
                                   heft_inputs *inputs);

/* The index of the one input that must be given; -1 if there are more, or none. */
int heft_only_required_input(const heft_cli *cli);

/* An input's type and shape by the model and the flags, with -1 for a dimension left free. */
heft_status heft_inputs_shape(heft_cli *cli, const heft_inputs *inputs, int index,
                              heft_array *shape);

/* Records the sizes of a port's named dimensions, unless they are known already. */
void heft_inputs_learn_dims(heft_cli *cli, heft_inputs *inputs, const heft_port *port,
                            const heft_array *shape);

/* Gives seeded values to the required inputs that have none, and says so. */
heft_status heft_inputs_make_up(heft_cli *cli, heft_inputs *inputs);

/* For the status of a run. Where guessed sizes may be why it failed, adds how to set them. */
heft_status heft_inputs_advise(heft_cli *cli, bool has_guessed_sizes, heft_status status);

/* Both set the inputs that have values, and unset the others. */
heft_status heft_inputs_set(heft_cli *cli, const heft_inputs *inputs, heft_context *context);
heft_status heft_inputs_run(heft_cli *cli, const heft_inputs *inputs, heft_context *context);

#endif
