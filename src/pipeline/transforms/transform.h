/* The steps of a map. Each kind is a table entry, which transforms.c lists. An entry declares its
 * parameters, so that one parser reads every step, and says how to apply the step to a sample on
 * the host. A step that can also be written as nodes may move into the model's graph; see
 * offload.h. */
#ifndef HEFT_PIPELINE_TRANSFORMS_TRANSFORM_H
#define HEFT_PIPELINE_TRANSFORMS_TRANSFORM_H

#include "graph/graph.h"
#include "pipeline/stream/cell.h"

enum {
    HEFT_MAX_PARAMETERS = 5,
    HEFT_MAX_NUMBERS = 4,
    HEFT_MAX_DRAWS = 18
};

typedef enum heft_parameter_kind {
    HEFT_NUMBER,
    HEFT_NUMBERS, /* one, or a list: one for each channel, or a range */
    HEFT_WHOLE,   /* from 0 */
    HEFT_SIZE,    /* one positive whole number, or height and width */
    HEFT_WORD,
} heft_parameter_kind;

typedef struct heft_parameter {
    const char *name;
    heft_parameter_kind kind;
    const char *fallback;     /* as it would be written; "" if it may be absent, NULL if required */
    const char *const *words; /* a word's choices, ending with NULL */
} heft_parameter;

typedef struct heft_argument {
    int count; /* 0 if absent */
    double numbers[HEFT_MAX_NUMBERS];
    int word; /* among the choices */
} heft_argument;

typedef struct heft_transform {
    const struct heft_transform_kind *kind; /* NULL for a function of the user's */
    const char *name;
    const char *text; /* as it was written */
    const struct heft_routine *routine;
    int number; /* among all of its pipeline's steps, which seeds it */
    heft_argument arguments[HEFT_MAX_PARAMETERS];
    const struct heft_transform *next; /* in the list that it was read from, or NULL */
} heft_transform;

/* A step that is being written as nodes, for a batch. */
typedef struct heft_emission {
    heft_node *before; /* see graph/build.h */
    heft_value *x;     /* the batch, which the step replaces with its result */
    heft_value *draws; /* float32, batch x the kind's `draw_count`; NULL if that is 0 */
    const heft_cell
        *like; /* one sample as the step finds it. Only its channels' number will hold. */
} heft_emission;

typedef struct heft_transform_kind {
    const char *name;
    heft_parameter parameters[HEFT_MAX_PARAMETERS];

    /* Optional: what the parameters' kinds do not ensure. Fails with HEFT_BAD_ARGUMENT. */
    heft_status (*check)(const heft_transform *step, heft_error *error);

    /* Changes one sample. `seed` is its own for this step. HEFT_BAD_INPUT and HEFT_IO_ERROR leave
     * out that sample, and any other failure ends the stream. */
    heft_status (*apply)(const heft_transform *step, heft_cell *cell, uint64_t seed,
                         heft_error *error);

    /* The rest is for a step that can move into a graph. */

    /* Changes a cell without data as `apply` would. */
    heft_status (*describe)(const heft_transform *step, heft_cell *cell, heft_error *error);
    void (*emit)(const heft_transform *step, heft_emission *emission);

    /* Optional: why this step cannot move after all, or NULL. */
    const char *(*objection)(const heft_transform *step);

    /* Optional: the random numbers of one sample. The host draws them, wherever the step runs. */
    int draw_count;
    void (*draw)(const heft_transform *step, const heft_cell *cell, uint64_t seed, float *draws);
} heft_transform_kind;

/* Ends with NULL. */
extern const heft_transform_kind *const heft_transform_kinds[];

extern const heft_transform_kind heft_decode_transform;
extern const heft_transform_kind heft_resize_transform;
extern const heft_transform_kind heft_center_crop_transform;
extern const heft_transform_kind heft_random_crop_transform;
extern const heft_transform_kind heft_letterbox_transform;
extern const heft_transform_kind heft_rescale_transform;
extern const heft_transform_kind heft_normalize_transform;
extern const heft_transform_kind heft_cast_transform;
extern const heft_transform_kind heft_swap_channels_transform;
extern const heft_transform_kind heft_to_chw_transform;
extern const heft_transform_kind heft_random_flip_transform;
extern const heft_transform_kind heft_random_color_transform;
extern const heft_transform_kind heft_random_sharpness_transform;

/* Reads a list such as "decode, resize(256, filter=bicubic), my_function". A name that is no kind's
 * is taken for a function's. Fails with HEFT_BAD_ARGUMENT. */
heft_status heft_parse_transforms(const char *text, heft_arena *arena, heft_transform **steps,
                                  int *count, heft_error *error);

/* NULL if the step can move into a graph. */
const char *heft_why_host_only(const heft_transform *step);

/* ---- For the kinds. Pictures have three axes. ---- */

heft_status heft_cell_expect_numbers(const heft_cell *cell, heft_error *error);
heft_status heft_cell_expect_picture(const heft_cell *cell, heft_error *error);

static inline int heft_channel_axis(const heft_cell *cell)
{
    return cell->channels_first ? 0 : cell->array.rank - 1;
}

/* The columns' axis is the next. */
static inline int heft_row_axis(const heft_cell *cell)
{
    return cell->channels_first ? 1 : 0;
}

/* The `index`th of a list, or the one number that stands for all. */
static inline double heft_number_for(const heft_argument *argument, int index)
{
    return argument->numbers[argument->count == 1 ? 0 : index];
}

/* Does all that the step's `describe` says, and converts the data to float32. */
heft_status heft_begin_float_step(const heft_transform *step, heft_cell *cell, heft_error *error);

void heft_emit_as_float(heft_emission *emission);

/* `count` of each sample's draws from `first` on, with the dimensions that follow the batch's. */
heft_value *heft_emit_draws(const heft_emission *emission, int first, int count, int rank,
                            const int64_t *dims);

heft_value *heft_emit_slice(heft_node *before, heft_value *x, int axis, int64_t start, int64_t end,
                            int64_t step);

#endif
