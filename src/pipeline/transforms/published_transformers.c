/* A preprocessor_config.json, as the ...ImageProcessorPil classes of transformers 5 read it. */
#include <string.h>
#include <unistd.h>

#include "pipeline/image/image.h"
#include "pipeline/transforms/published.h"

/* A file leaves out whatever its class has as a default. These are ViT's. */
static const char usual[] =
    "{\"do_convert_rgb\": false, \"do_resize\": true, \"size\": [224, 224], \"resample\": 2,"
    " \"default_to_square\": true, \"do_center_crop\": false, \"crop_size\": 224,"
    " \"do_rescale\": true, \"rescale_factor\": 0.00392156862745098, \"do_normalize\": true,"
    " \"image_mean\": 0.5, \"image_std\": 0.5, \"data_format\": \"channels_first\"}";

static const char imagenet_levels[] =
    "{\"image_mean\": [0.485, 0.456, 0.406], \"image_std\": [0.229, 0.224, 0.225]}";
static const char openai_levels[] = "{\"image_mean\": [0.48145466, 0.4578275, 0.40821073],"
                                    " \"image_std\": [0.26862954, 0.26130258, 0.27577711]}";
static const char clip[] =
    "{\"do_convert_rgb\": true, \"size\": {\"shortest_edge\": 224},"
    " \"resample\": 3, \"default_to_square\": false, \"do_center_crop\": true}";
static const char mobilenet[] =
    "{\"size\": {\"shortest_edge\": 256}, \"default_to_square\": false, \"do_center_crop\": true}";

typedef struct processor {
    const char *name;        /* of its class, less "ImageProcessor" */
    const char *model_types; /* that use it, each between spaces */
    const char *defaults;
    const char *levels;
} processor;

static const processor processors[] = {
    {"ViT", " vit swin swinv2 vit_mae vit_msn ", "{}"},
    {"Beit", " beit data2vec-vision ", "{\"resample\": 3}"},
    {"Bit", " bit dinov2 ", clip, openai_levels},
    {"Blip", " blip ", "{\"do_convert_rgb\": true, \"size\": [384, 384], \"resample\": 3}",
     openai_levels},
    {"ChineseCLIP", " chinese_clip ", clip, openai_levels},
    {"CLIP", " clip ", clip, openai_levels},
    {"ConvNext", " convnext convnextv2 cvt regnet resnet ",
     "{\"size\": {\"shortest_edge\": 384}, \"resample\": 3, \"default_to_square\": false,"
     " \"crop_pct\": 0.875}"},
    {"DeiT", " deit ", "{\"size\": [256, 256], \"resample\": 3, \"do_center_crop\": true}"},
    {"MobileNetV1", " mobilenet_v1 ", mobilenet},
    {"MobileNetV2", " mobilenet_v2 ", mobilenet},
    {"OwlViT", " owlvit ",
     "{\"do_convert_rgb\": true, \"size\": [768, 768], \"resample\": 3, \"crop_size\": 768}",
     openai_levels},
    {"Pvt", " pvt ", "{\"resample\": 3}", imagenet_levels},
    {"Segformer", " segformer ", "{\"size\": [512, 512]}", imagenet_levels},
    {"Siglip", " siglip ",
     "{\"do_convert_rgb\": true, \"resample\": 3, \"default_to_square\": false}"},
    {NULL},
};

/* Settings that do not bear on a picture's pixels. */
static const char irrelevant[] = " image_processor_type feature_extractor_type processor_class"
                                 " do_reduce_labels reduce_labels return_tensors device"
                                 " disable_grouping transformers_version image_seq_length ";

static bool is_listed(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

/* ---- Which processor ---- */

static bool is_class_of(const processor *kind, const char *name)
{
    size_t length = strlen(kind->name);
    return strncmp(name, kind->name, length) == 0 &&
           is_listed(" ImageProcessor ImageProcessorFast ImageProcessorPil FeatureExtractor ",
                     name + length);
}

static heft_status find_processor(const heft_translation *self, const char *key, const char *name,
                                  const processor **found)
{
    for (*found = processors; (*found)->name; ++*found)
        if (is_class_of(*found, name) || is_listed((*found)->model_types, name))
            return HEFT_OK;
    heft_error_set(self->error, HEFT_UNSUPPORTED,
                   "%s is \"%.60s\"; write its steps out, as heft knows only the processors of",
                   key, name);
    for (const processor *kind = processors; kind->name; kind++)
        heft_error_append(self->error, "%s %s", kind == processors ? "" : ",", kind->name);
    return HEFT_UNSUPPORTED;
}

/* The earliest files name no class. The model's type decides then. `found` is NULL without one. */
static heft_status infer_processor(const heft_translation *self, const processor **found)
{
    const char *slash = strrchr(self->path, '/');
    const char *path = heft_arena_printf(self->arena, "%.*sconfig.json",
                                         slash ? (int)(slash + 1 - self->path) : 0, self->path);
    if (!path)
        return heft_out_of_memory(self->error);
    json_t *model = NULL;
    const char *type = NULL;
    if (access(path, F_OK) == 0) {
        HEFT_TRY(heft_json_read(path, &model, self->error));
        json_unpack(model, "{s:s}", "model_type", &type);
    }
    *found = NULL;
    heft_status status =
        type ? find_processor(self, "\"model_type\" in config.json", type, found) : HEFT_OK;
    json_decref(model);
    return status;
}

/* `found` is NULL if nothing names one. */
static heft_status identify(const heft_translation *self, json_t *root, const processor **found)
{
    const char *name;
    if (json_unpack(root, "{s:s}", "image_processor_type", &name) == 0)
        return find_processor(self, "\"image_processor_type\"", name, found);
    if (json_unpack(root, "{s:s}", "feature_extractor_type", &name) == 0)
        return find_processor(self, "\"feature_extractor_type\"", name, found);
    if (json_object_get(root, "size") || json_object_get(root, "image_mean"))
        return infer_processor(self, found);
    return heft_fail(self->error, HEFT_BAD_INPUT,
                     "it has no preprocessing settings; expected a preprocessor_config.json from "
                     "transformers, or a config.json from timm");
}

/* ---- Settings ---- */

/* Whatever the processor has no default for is unknown, and fine only if it is off. */
static heft_status gather_settings(heft_translation *self, const processor *kind, json_t *root)
{
    HEFT_TRY(heft_settings_add_text(self, usual));
    HEFT_TRY(heft_settings_add_text(self, kind->defaults));
    HEFT_TRY(heft_settings_add_text(self, kind->levels ? kind->levels : "{}"));
    const char *key;
    json_t *value;
    json_object_foreach(root, key, value)
    {
        const json_t *known = json_object_get(self->settings, key);
        bool is_flag = json_is_boolean(known);
        bool is_off = json_is_null(value) || json_is_false(value);
        if (!known && (is_off || key[0] == '_' || is_listed(irrelevant, key)))
            continue;
        if (!json_is_null(value) && json_object_set(self->settings, key, value) != 0)
            return heft_out_of_memory(self->error);
        if (!known)
            return heft_setting_refuse(self, key, "heft cannot honour it with this processor");
        if (is_flag && !is_off && !json_is_true(value))
            return heft_setting_refuse(self, key, "expected true or false");
    }
    const char *format = json_string_value(json_object_get(self->settings, "data_format"));
    if (!format || strcmp(format, "channels_first") != 0)
        return heft_setting_refuse(self, "data_format", "expected \"channels_first\"");
    return HEFT_OK;
}

static bool is_on(const heft_translation *self, const char *key)
{
    return json_is_true(json_object_get(self->settings, key));
}

/* Either the height and width, or the shortest edge; the rest is 0. */
typedef struct size_setting {
    int height;
    int width;
    int shortest_edge;
} size_setting;

static size_t count_values(json_t *object)
{
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) count += !json_is_null(value);
    return count;
}

static heft_status read_size(const heft_translation *self, const char *key, bool one_is_square,
                             size_setting *size)
{
    json_t *value = json_object_get(self->settings, key);
    int side = heft_json_side(value);
    *size = one_is_square ? (size_setting){side, side} : (size_setting){.shortest_edge = side};
    if (json_array_size(value) == 2)
        *size = (size_setting){heft_json_side(json_array_get(value, 0)),
                               heft_json_side(json_array_get(value, 1))};
    else if (count_values(value) == 2)
        *size = (size_setting){heft_json_side(json_object_get(value, "height")),
                               heft_json_side(json_object_get(value, "width"))};
    else if (count_values(value) == 1)
        size->shortest_edge = heft_json_side(json_object_get(value, "shortest_edge"));
    if (size->shortest_edge || (size->height && size->width))
        return HEFT_OK;
    return heft_setting_refuse(self, key, "expected a height and a width, or a shortest_edge");
}

static bool states(const json_t *root, const char *key)
{
    const json_t *value = json_object_get(root, key);
    return value && !json_is_null(value);
}

/* Of a file that names no processor: a setting that it needs, and on which processors differ. */
static const char *find_unsettled(const heft_translation *self, const json_t *root)
{
    if (is_on(self, "do_normalize") && !(states(root, "image_mean") && states(root, "image_std")))
        return "\"image_mean\" and \"image_std\"";
    if (is_on(self, "do_resize") && !states(root, "size"))
        return "\"size\"";
    if (is_on(self, "do_center_crop") && !states(root, "crop_size"))
        return "\"crop_size\"";
    /* Before a crop, one number is the shortest edge for some, and both sides for others. */
    if (is_on(self, "do_center_crop") && is_on(self, "do_resize") &&
        json_is_number(json_object_get(root, "size")))
        return "\"size\" as a height and a width, or as a shortest_edge";
    return NULL;
}

/* ---- Steps ---- */

static void add_crop(heft_translation *self, int height, int width)
{
    heft_translation_add(self, "center_crop(%dx%d, rounding=down)", height, width);
}

static heft_status add_convnext_resize(heft_translation *self, int edge, const char *filter)
{
    const int stretched_from = 384;
    if (!edge)
        return heft_setting_refuse(self, "size", "this processor needs a shortest_edge");
    if (edge >= stretched_from) {
        heft_translation_add(self, "resize(%dx%d, %s)", edge, edge, filter);
        return HEFT_OK;
    }
    int uncropped = 0;
    HEFT_TRY(heft_setting_uncropped(self, edge, &uncropped));
    heft_translation_add(self, "resize(%d, %s)", uncropped, filter);
    add_crop(self, edge, edge);
    return HEFT_OK;
}

static heft_status add_resize(heft_translation *self)
{
    const json_t *resample = json_object_get(self->settings, "resample");
    json_int_t code = json_is_integer(resample) ? json_integer_value(resample) : -1;
    if (code < HEFT_NEAREST || code > HEFT_HAMMING)
        return heft_setting_refuse(self, "resample", "expected one of Pillow's filters, 0 to 5");
    const char *filter = heft_filter_names[code];
    size_setting size;
    HEFT_TRY(read_size(self, "size", is_on(self, "default_to_square"), &size));
    if (json_object_get(self->settings, "crop_pct"))
        return add_convnext_resize(self, size.shortest_edge, filter);
    if (size.shortest_edge)
        heft_translation_add(self, "resize(%d, %s)", size.shortest_edge, filter);
    else
        heft_translation_add(self, "resize(%dx%d, %s)", size.height, size.width, filter);
    return HEFT_OK;
}

static heft_status add_center_crop(heft_translation *self)
{
    size_setting size;
    HEFT_TRY(read_size(self, "crop_size", true, &size));
    if (size.shortest_edge)
        return heft_setting_refuse(self, "crop_size", "expected a height and a width");
    add_crop(self, size.height, size.width);
    return HEFT_OK;
}

static heft_status add_rescale(heft_translation *self)
{
    double factor;
    HEFT_TRY(heft_setting_positive(self, "rescale_factor", &factor));
    const json_t *written = json_object_get(self->settings, "rescale_factor");
    if (factor == 1.0 / 255)
        heft_translation_add(self, "rescale");
    else
        heft_translation_add(self, "rescale(%s)", heft_translation_numbers(self, written));
    return HEFT_OK;
}

static heft_status add_steps(heft_translation *self, const processor *kind)
{
    heft_translation_add(self, "decode%s", is_on(self, "do_convert_rgb") ? "(background=255)" : "");
    if (is_on(self, "do_resize"))
        HEFT_TRY(add_resize(self));
    if (is_on(self, "do_center_crop") && strcmp(kind->name, "Segformer") != 0) /* it never crops */
        HEFT_TRY(add_center_crop(self));
    if (is_on(self, "do_rescale"))
        HEFT_TRY(add_rescale(self));
    if (is_on(self, "do_normalize"))
        return heft_translation_normalize(self, "image_mean", "image_std", 3);
    return HEFT_OK;
}

heft_status heft_translate_transformers(heft_translation *self, json_t *root)
{
    if (json_is_object(json_object_get(root, "image_processor"))) /* a processor_config.json */
        root = json_object_get(root, "image_processor");
    const processor *named = NULL;
    HEFT_TRY(identify(self, root, &named));
    const processor *kind = named ? named : &processors[0]; /* ViT's adds nothing of its own */
    HEFT_TRY(gather_settings(self, kind, root));
    HEFT_TRY(add_steps(self, kind));
    const char *unsettled = named ? NULL : find_unsettled(self, root);
    if (unsettled)
        return heft_fail(self->error, HEFT_BAD_INPUT,
                         "it must give %s, or name its processor in \"image_processor_type\"",
                         unsettled);
    return HEFT_OK;
}
