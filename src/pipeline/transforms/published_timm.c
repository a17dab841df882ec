/* A timm config.json, as timm's transform for evaluation reads it. */
#include <math.h>
#include <string.h>

#include "pipeline/image/image.h"
#include "pipeline/transforms/published.h"

static const char defaults[] =
    "{\"input_size\": [3, 224, 224], \"interpolation\": \"bicubic\", \"crop_pct\": 0.875,"
    " \"crop_mode\": \"center\", \"mean\": [0.485, 0.456, 0.406], \"std\": [0.229, 0.224, 0.225]}";

static heft_status read_word(const heft_translation *self, const char *key,
                             const char *const *choices, const char **word)
{
    *word = json_string_value(json_object_get(self->settings, key));
    for (int i = 0; *word && choices[i]; i++)
        if (strcmp(*word, choices[i]) == 0)
            return HEFT_OK;
    heft_status status = heft_setting_refuse(self, key, "expected");
    for (int i = 0; choices[i]; i++)
        heft_error_append(self->error, "%s %s", i ? "," : "", choices[i]);
    return status;
}

/* The mean colour. */
static long border_level(const heft_translation *self, size_t channel)
{
    const json_t *mean = json_object_get(self->settings, "mean");
    if (json_is_array(mean))
        mean = json_array_get(mean, json_array_size(mean) == 1 ? 0 : channel);
    return lrint(255 * fmin(fmax(json_number_value(mean), 0), 1));
}

static heft_status add_geometry(heft_translation *self, int channels, int height, int width)
{
    const char *filter;
    const char *mode;
    int tall = 0;
    int wide = 0;
    HEFT_TRY(read_word(self, "interpolation", heft_filter_names, &filter));
    HEFT_TRY(read_word(self, "crop_mode", (const char *const[]){"center", "squash", "border", NULL},
                       &mode));
    HEFT_TRY(heft_setting_uncropped(self, height, &tall));
    HEFT_TRY(heft_setting_uncropped(self, width, &wide));

    bool border = strcmp(mode, "border") == 0;
    if (strcmp(mode, "squash") == 0)
        heft_translation_add(self, "resize(%dx%d, %s)", tall, wide, filter);
    else if (border || tall != wide)
        heft_translation_add(self, "resize(%dx%d, %s, %s)", tall, wide, filter,
                             border ? "contain" : "cover");
    else
        heft_translation_add(self, "resize(%d, %s)", tall, filter);

    if (!border)
        heft_translation_add(self, "center_crop(%dx%d)", height, width);
    else if (channels == 1)
        heft_translation_add(self, "center_crop(%dx%d, fill=%ld)", height, width,
                             border_level(self, 0));
    else
        heft_translation_add(self, "center_crop(%dx%d, fill=[%ld, %ld, %ld])", height, width,
                             border_level(self, 0), border_level(self, 1), border_level(self, 2));
    return HEFT_OK;
}

heft_status heft_translate_timm(heft_translation *self, json_t *root)
{
    json_t *nested = json_object_get(root, "pretrained_cfg"); /* older files are flat */
    if (nested && !json_is_object(nested))
        return heft_fail(self->error, HEFT_BAD_INPUT, "\"pretrained_cfg\" is not an object");
    HEFT_TRY(heft_settings_add_text(self, defaults));
    HEFT_TRY(heft_settings_add(self, nested ? nested : root));

    const json_t *size = json_object_get(self->settings, "input_size");
    int channels = heft_json_side(json_array_get(size, 0));
    int height = heft_json_side(json_array_get(size, 1));
    int width = heft_json_side(json_array_get(size, 2));
    if (json_array_size(size) != 3 || (channels != 1 && channels != 3) || !height || !width)
        return heft_setting_refuse(self, "input_size", "expected [1 or 3, height, width]");

    heft_translation_add(self, "%s", channels == 1 ? "decode(grey)" : "decode");
    HEFT_TRY(add_geometry(self, channels, height, width));
    heft_translation_add(self, "rescale");
    return heft_translation_normalize(self, "mean", "std", (size_t)channels);
}
