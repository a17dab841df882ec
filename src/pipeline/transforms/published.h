/* Preprocessing settings as they are published beside models. */
#ifndef HEFT_PIPELINE_TRANSFORMS_PUBLISHED_H
#define HEFT_PIPELINE_TRANSFORMS_PUBLISHED_H

#include "base/json.h"
#include "base/memory/arena.h"
#include "pipeline/control.h"

/* ---- For the readers of each kind ---- */

typedef struct heft_translation {
    const char *path;
    json_t *settings; /* the defaults, with the file's own laid over them */
    heft_arena *arena;
    const char *steps; /* so far; NULL once memory has run out */
    heft_error *error;
} heft_translation;

heft_status heft_translate_transformers(heft_translation *self, json_t *root);
heft_status heft_translate_timm(heft_translation *self, json_t *root);

/* Lays an object's members over the settings. A null leaves the default. */
heft_status heft_settings_add(heft_translation *self, json_t *object);
heft_status heft_settings_add_text(heft_translation *self, const char *object);

/* Fails, showing the setting and its value. */
heft_status heft_setting_refuse(const heft_translation *self, const char *key,
                                const char *expected);

/* A number above 0. */
heft_status heft_setting_positive(const heft_translation *self, const char *key, double *number);

/* The picture's size before a crop to `side`, from "crop_pct". */
heft_status heft_setting_uncropped(const heft_translation *self, int side, int *uncropped);

/* A whole number that could be a picture's side, or else 0. */
int heft_json_side(const json_t *value);

void heft_translation_add(heft_translation *self, const char *format, ...) HEFT_PRINTF(2, 3);

/* A number or a list as a step's argument, whatever the locale. */
const char *heft_translation_numbers(heft_translation *self, const json_t *value);

heft_status heft_translation_normalize(heft_translation *self, const char *mean_key,
                                       const char *std_key, size_t channels);

#endif
