#include "pipeline/transforms/published.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_SIDE = 1 << 14
};

heft_status heft_settings_add(heft_translation *self, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) if (!json_is_null(value) &&
                                                json_object_set(self->settings, key, value) !=
                                                    0) return heft_out_of_memory(self->error);
    return HEFT_OK;
}

heft_status heft_settings_add_text(heft_translation *self, const char *object)
{
    if (json_object_update_new(self->settings, json_loads(object, 0, NULL)) != 0)
        return heft_out_of_memory(self->error);
    return HEFT_OK;
}

/* Nine digits tell any two floats apart. */
static char *to_text(const json_t *value)
{
    return json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
}

heft_status heft_setting_refuse(const heft_translation *self, const char *key, const char *expected)
{
    char *value = to_text(json_object_get(self->settings, key));
    heft_error_set(self->error, HEFT_UNSUPPORTED, "\"%s\" is %.80s; %s", key,
                   value ? value : "missing", expected);
    free(value);
    return HEFT_UNSUPPORTED;
}

heft_status heft_setting_positive(const heft_translation *self, const char *key, double *number)
{
    *number = json_number_value(json_object_get(self->settings, key));
    return *number > 0 ? HEFT_OK : heft_setting_refuse(self, key, "expected a number above 0");
}

heft_status heft_setting_uncropped(const heft_translation *self, int side, int *uncropped)
{
    double share;
    HEFT_TRY(heft_setting_positive(self, "crop_pct", &share));
    if (side / share < 1 || side / share > MAX_SIDE)
        return heft_setting_refuse(self, "crop_pct", "expected a fraction such as 0.875");
    *uncropped = (int)(side / share);
    return HEFT_OK;
}

int heft_json_side(const json_t *value)
{
    double side = json_number_value(value);
    return side >= 1 && side <= MAX_SIDE && side == floor(side) ? (int)side : 0;
}

void heft_translation_add(heft_translation *self, const char *format, ...)
{
    char step[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(step, sizeof step, format, arguments);
    va_end(arguments);
    if (self->steps)
        self->steps =
            heft_arena_printf(self->arena, "%s%s%s", self->steps, *self->steps ? ", " : "", step);
}

const char *heft_translation_numbers(heft_translation *self, const json_t *value)
{
    char *text = to_text(value);
    const char *kept = text ? heft_arena_printf(self->arena, "%s", text) : NULL;
    free(text);
    if (!kept)
        self->steps = NULL;
    return kept ? kept : "";
}

static heft_status read_levels(heft_translation *self, const char *key, size_t channels,
                               bool may_be_zero, const char **text)
{
    const json_t *value = json_object_get(self->settings, key);
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    if (count != 1 && count != channels)
        return heft_setting_refuse(self, key, "expected one number, or one for each channel");
    for (size_t i = 0; i < count; i++) {
        const json_t *each = json_is_array(value) ? json_array_get(value, i) : value;
        if (!json_is_number(each))
            return heft_setting_refuse(self, key, "expected numbers");
        if (!may_be_zero && json_number_value(each) == 0)
            return heft_setting_refuse(self, key, "it cannot divide by 0");
    }
    *text = heft_translation_numbers(self, value);
    return HEFT_OK;
}

heft_status heft_translation_normalize(heft_translation *self, const char *mean_key,
                                       const char *std_key, size_t channels)
{
    const char *mean = "";
    const char *deviation = "";
    HEFT_TRY(read_levels(self, mean_key, channels, true, &mean));
    HEFT_TRY(read_levels(self, std_key, channels, false, &deviation));
    heft_translation_add(self, "normalize(%s, %s)", mean, deviation);
    return HEFT_OK;
}

static heft_status translate(heft_translation *self, json_t *root)
{
    if (!self->settings)
        return heft_out_of_memory(self->error);
    if (json_object_get(root, "pretrained_cfg") || json_object_get(root, "input_size"))
        HEFT_TRY(heft_translate_timm(self, root));
    else
        HEFT_TRY(heft_translate_transformers(self, root));
    heft_translation_add(self, "to_chw");
    return self->steps ? HEFT_OK : heft_out_of_memory(self->error);
}

heft_status heft_read_published_steps(const char *path, heft_arena *arena, const char **steps,
                                      heft_error *error)
{
    json_t *root;
    HEFT_TRY(heft_json_read(path, &root, error));
    heft_translation self = {path, json_object(), arena, "", error};
    heft_status status = translate(&self, root);
    json_decref(self.settings);
    json_decref(root);
    *steps = self.steps;
    return status == HEFT_OK ? status : heft_within(error, status, "%s", path);
}
