/* Running a model on pictures. */
#ifndef HEFT_CLI_PICTURES_PICTURES_H
#define HEFT_CLI_PICTURES_PICTURES_H

#include "support/inputs.h"

extern const heft_flag heft_picture_flags[]; /* --preprocess, --batch and --files-from */

bool heft_has_pictures(const heft_cli *cli);

/* For a command without pictures: fails if it has those flags, or `others`, which ends with NULL.
 */
heft_status heft_refuse_picture_flags(const heft_cli *cli, const char *const *others);

/* The files that the operands after the first and --files-from stand for; at least one. */
heft_status heft_pictures_list(heft_cli *cli, heft_words *files);

heft_status heft_run_pictures(heft_cli *cli, const heft_inputs *inputs);

/* ---- Preprocessing ---- */

/* How the model takes a picture. */
typedef struct heft_picture_input {
    const heft_port *port;
    int64_t batch; /* 0 if it has no such axis. Here and below, -1 is a free size. */
    int64_t height;
    int64_t width;
    int channels;
    bool channels_first;
} heft_picture_input;

/* Whether a value of --preprocess is a path, and not steps. */
bool heft_names_a_file(const char *preprocess);

/* The steps that make a file into such a picture, by --preprocess, by the settings beside the
 * model, or, for bytes alone, by default. `origin` is a few words to follow them in a note. */
heft_status heft_picture_steps(heft_cli *cli, const heft_picture_input *input, const char **steps,
                               const char **origin);

/* Makes cli->pipeline, which takes the files to the first required input that has no value, and
 * says how. Its samples stay in order. */
heft_status heft_pictures_prepare(heft_cli *cli, const heft_inputs *inputs, heft_words files);

/* Makes cli->pipeline again, with the stages of a saved one. */
heft_status heft_pictures_restore(heft_cli *cli, heft_words files, json_t *saved);

/* The steps of all of cli->pipeline's maps, as one list. */
const char *heft_pictures_steps_text(heft_cli *cli);

/* Opens cli->stream, to begin at the file of this index. */
heft_status heft_pictures_open(heft_cli *cli, const heft_inputs *inputs, int first);

/* Why a picture was left out, with its path. */
const char *heft_skip_reason(heft_arena *arena, const char *path, const char *failure);

#endif
