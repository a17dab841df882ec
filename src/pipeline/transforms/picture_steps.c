/* Completes a list of steps, so that it takes a picture's file to what a model declares. */
#include <string.h>

#include "base/phrase.h"
#include "pipeline/control.h"
#include "pipeline/transforms/transform.h"

/* A list of steps, and what they make of a picture. */
typedef struct step_list {
    heft_phrase text;
    heft_cell result; /* without data, and of no particular size */
} step_list;

static heft_status add_step(step_list *self, const heft_transform *step, heft_error *error)
{
    heft_phrase_add(&self->text, ", %s", step->text);
    if (!step->kind || !step->kind->describe)
        return HEFT_OK;
    heft_status status = step->kind->describe(step, &self->result, error);
    return status == HEFT_OK ? status : heft_within(error, status, "%s", step->name);
}

heft_status heft_complete_picture_steps(const char *given, bool is_published,
                                        heft_picture_format format, heft_arena *arena,
                                        const char **steps, heft_error *error)
{
    heft_transform *parsed;
    int count;
    HEFT_TRY(heft_parse_transforms(given, arena, &parsed, &count, error));
    const int64_t dims[] = {1, 1, format.channels};
    step_list self = {{arena}, {heft_array_make(HEFT_UINT8, 3, dims, NULL)}};

    bool decodes = parsed->kind == &heft_decode_transform;
    const char *decode = format.channels == 1 ? "decode(mode=grey)" : "decode";
    heft_phrase_add(&self.text, "%s", decodes && strchr(parsed->text, '(') ? parsed->text : decode);
    for (int i = decodes; i < count; i++)
        if (!is_published || format.channels_first || parsed[i].kind != &heft_to_chw_transform)
            HEFT_TRY(add_step(&self, &parsed[i], error));

    if (format.channels_first && !self.result.channels_first)
        heft_phrase_add(&self.text, ", to_chw");
    if (format.type != self.result.array.type && format.type != HEFT_UINT8) {
        const char *wide = format.type == HEFT_FLOAT32 ? "float32" : "float64";
        heft_phrase_add(&self.text, ", cast(%s)",
                        heft_type_bits(format.type) >= 32 ? wide : heft_type_name(format.type));
    }
    *steps = heft_phrase_text(&self.text);
    return *steps ? HEFT_OK : heft_out_of_memory(error);
}
