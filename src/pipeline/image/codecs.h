/* The decoders behind heft_image_decode. Each fills a zeroed image, which must be released even
 * after a failure, and sets `orientation`. The channels are the file's own,
 * with alpha only if there is a background. */
#ifndef HEFT_PIPELINE_IMAGE_CODECS_H
#define HEFT_PIPELINE_IMAGE_CODECS_H

#include "pipeline/image/image.h"

heft_status heft_decode_jpeg(const uint8_t *bytes, size_t size, const heft_decoding *how,
                             heft_image *image, int *orientation, heft_error *error);
heft_status heft_decode_png(const uint8_t *bytes, size_t size, const heft_decoding *how,
                            heft_image *image, int *orientation, heft_error *error);

/* What comes before EXIF data in a JPEG. Its two NULs count. */
#define HEFT_EXIF_MARK "Exif\0"

/* What a file says of its picture. Each is NULL if absent. */
typedef struct heft_picture_tags {
    const uint8_t *exif; /* with the mark or without */
    size_t exif_size;
    const char *xmp;
    size_t xmp_size;
} heft_picture_tags;

/* As in Pillow, XMP counts only if EXIF has no orientation. What is damaged or missing means 1,
 * upright. */
heft_status heft_find_orientation(const heft_picture_tags *tags, int *orientation,
                                  heft_error *error);

#endif
