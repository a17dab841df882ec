/* Which way up a picture is, from its EXIF or XMP data. */
#include <ctype.h>
#include <libexif/exif-data.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "pipeline/image/codecs.h"

enum {
    UNSTATED = -1,
    UPRIGHT = 1
};

static int read_entry(ExifData *exif)
{
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (!entry || entry->format != EXIF_FORMAT_SHORT || entry->size < 2)
        return UNSTATED;
    return exif_get_short(entry->data, exif_data_get_byte_order(exif));
}

static heft_status read_exif(const uint8_t *data, size_t size, int *orientation, heft_error *error)
{
    const size_t mark_size = sizeof HEFT_EXIF_MARK;
    while (size >= mark_size && memcmp(data, HEFT_EXIF_MARK, mark_size) == 0) {
        data += mark_size;
        size -= mark_size;
    }
    /* libexif wants one mark before the data, and reads no more than a JPEG segment holds. */
    size_t kept = size < UINT16_MAX ? size : UINT16_MAX;
    uint8_t *marked = heft_alloc(mark_size + kept, 1);
    if (!marked)
        return heft_out_of_memory(error);
    memcpy(marked, HEFT_EXIF_MARK, mark_size);
    memcpy(marked + mark_size, data, kept);
    ExifData *exif = exif_data_new_from_data(marked, (unsigned)(mark_size + kept));
    heft_free(marked);
    if (!exif)
        return heft_out_of_memory(error);
    *orientation = read_entry(exif);
    exif_data_unref(exif);
    return HEFT_OK;
}

/* Whether the text starts with `prefix` and a digit. */
static bool has_digit_after(const char *text, const char *end, const char *prefix)
{
    size_t length = strlen(prefix);
    return (size_t)(end - text) > length && memcmp(text, prefix, length) == 0 &&
           isdigit((uint8_t)text[length]);
}

/* Pillow does not parse the XML, but takes the first attribute or element that is written so. */
static int read_xmp(const char *text, size_t size)
{
    static const char name[] = "tiff:Orientation";
    const char *end = text + size;
    while ((text = memmem(text, (size_t)(end - text), name, strlen(name)))) {
        text += strlen(name);
        if (has_digit_after(text, end, "=\""))
            return text[2] - '0';
        if (has_digit_after(text, end, ">"))
            return text[1] - '0';
    }
    return UNSTATED;
}

heft_status heft_find_orientation(const heft_picture_tags *tags, int *orientation,
                                  heft_error *error)
{
    int found = UNSTATED;
    if (tags->exif)
        HEFT_TRY(read_exif(tags->exif, tags->exif_size, &found, error));
    if (found == UNSTATED && tags->xmp)
        found = read_xmp(tags->xmp, tags->xmp_size);
    *orientation = found == UNSTATED ? UPRIGHT : found;
    return HEFT_OK;
}
