/* The step `decode`, and choosing a codec by a file's first bytes. */
#include <math.h>
#include <string.h>

#include "base/system/file.h"
#include "pipeline/image/codecs.h"
#include "pipeline/transforms/transform.h"

static bool starts_with(const uint8_t *bytes, size_t size, const char *signature)
{
    return size >= strlen(signature) && memcmp(bytes, signature, strlen(signature)) == 0;
}

static heft_status read_image(const uint8_t *bytes, size_t size, const heft_decoding *how,
                              heft_image *image, heft_error *error)
{
    int orientation = 1;
    if (starts_with(bytes, size, "\xff\xd8\xff"))
        HEFT_TRY(heft_decode_jpeg(bytes, size, how, image, &orientation, error));
    else if (starts_with(bytes, size, "\x89PNG\r\n\x1a\n"))
        HEFT_TRY(heft_decode_png(bytes, size, how, image, &orientation, error));
    else
        return heft_fail(error, HEFT_BAD_INPUT, "%s; expected a JPEG or PNG",
                         size == 0 ? "the file is empty" : "unknown format");
    if (image->channels == 2 || image->channels == 4)
        HEFT_TRY(heft_image_flatten(image, how->background, error));
    if (how->orient)
        HEFT_TRY(heft_image_turn_upright(image, orientation, error));
    return heft_image_set_channels(image, how->channels, error);
}

heft_status heft_image_decode(const uint8_t *bytes, size_t size, const heft_decoding *how,
                              heft_image *image, heft_error *error)
{
    *image = (heft_image){0};
    heft_status status = read_image(bytes, size, how, image, error);
    if (status != HEFT_OK)
        heft_image_release(image);
    return status;
}

static heft_status decode_file(const char *path, const heft_decoding *how, heft_image *image,
                               heft_error *error)
{
    heft_file file;
    HEFT_TRY(heft_file_read(path, &file, error));
    heft_status status = heft_image_decode(file.bytes, file.size, how, image, error);
    heft_file_close(&file);
    return status == HEFT_OK ? status : heft_within(error, status, "%s", path);
}

enum {
    MODE,
    ORIENT,
    MAX_PIXELS,
    BACKGROUND
};

static const char *const modes[] = {"rgb", "grey", NULL};
static const char *const truths[] = {"false", "true", NULL};

static heft_status check(const heft_transform *step, heft_error *error)
{
    double limit = step->arguments[MAX_PIXELS].numbers[0];
    if (limit < 1 || limit > HEFT_MAX_PIXELS)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "max_pixels is %.0f; expected 1 to %d", limit,
                         HEFT_MAX_PIXELS);
    const heft_argument *background = &step->arguments[BACKGROUND];
    bool is_colour = background->count <= 1 || background->count == 3;
    for (int i = 0; i < background->count; i++) {
        double level = background->numbers[i];
        is_colour = is_colour && level == floor(level) && level >= 0 && level <= UINT8_MAX;
    }
    if (is_colour)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_ARGUMENT,
                     "background must be one or three whole numbers from 0 to 255");
}

static heft_status decode(const heft_transform *step, heft_cell *cell, uint64_t seed,
                          heft_error *error)
{
    (void)seed;
    const heft_argument *arguments = step->arguments;
    uint8_t background[3];
    for (int channel = 0; channel < 3; channel++)
        background[channel] = (uint8_t)heft_number_for(&arguments[BACKGROUND], channel);
    heft_decoding how = {
        .channels = arguments[MODE].word == 0 ? 3 : 1,
        .orient = arguments[ORIENT].word,
        .max_pixels = (int64_t)arguments[MAX_PIXELS].numbers[0],
        .background = arguments[BACKGROUND].count ? background : NULL,
    };

    const heft_array *source = &cell->array;
    heft_image image;
    if (source->type == HEFT_STRING && heft_array_count(source) == 1)
        HEFT_TRY(decode_file(*(const char **)source->data, &how, &image, error));
    else if (source->type == HEFT_UINT8 && source->rank == 1)
        HEFT_TRY(heft_image_decode(source->data, (size_t)source->dims[0], &how, &image, error));
    else
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "it needs a path or a file's bytes, and the column holds %s %s",
                         heft_type_name(source->type), heft_shape_text(source).text);
    heft_array pixels = heft_image_array(&image);
    heft_cell_take(cell, &pixels);
    return HEFT_OK;
}

const heft_transform_kind heft_decode_transform = {
    .name = "decode",
    .parameters = {{"mode", HEFT_WORD, "rgb", modes},
                   {"orient", HEFT_WORD, "true", truths},
                   {"max_pixels", HEFT_WHOLE, "268435456"},
                   {"background", HEFT_NUMBERS, ""}},
    .check = check,
    .apply = decode,
};
