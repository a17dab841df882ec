/* Pictures of 8-bit samples. Each function here gives the pixels that Pillow would. */
#ifndef HEFT_PIPELINE_IMAGE_IMAGE_H
#define HEFT_PIPELINE_IMAGE_IMAGE_H

#include "graph/array.h"

/* A small file can declare a picture that would fill the memory. */
enum {
    HEFT_MAX_PIXELS = 1 << 28
};

/* Rows from the top, with a pixel's samples together: grey, or red, green and blue; then any alpha.
 */
typedef struct heft_image {
    int width;
    int height;
    int channels;
    uint8_t *pixels;
} heft_image;

/* Fails with HEFT_BAD_INPUT if there would be no pixels, or over `limit`. */
heft_status heft_check_pixels(int64_t width, int64_t height, int64_t limit, heft_error *error);

/* Uninitialised pixels, at most HEFT_MAX_PIXELS. */
heft_status heft_image_allocate(heft_image *image, int64_t width, int64_t height, int channels,
                                heft_error *error);

/* Accepts a zeroed image, and leaves one. */
void heft_image_release(heft_image *image);

typedef struct heft_decoding {
    int channels;              /* 1 or 3 */
    bool orient;               /* as its EXIF or XMP data says */
    int64_t max_pixels;        /* checked on the header */
    const uint8_t *background; /* RGB, to show where it is transparent. NULL drops alpha. */
} heft_decoding;

/* Decodes a JPEG or PNG. A 16-bit sample gives its high byte. After a failure there is nothing to
 * release. */
heft_status heft_image_decode(const uint8_t *bytes, size_t size, const heft_decoding *how,
                              heft_image *image, heft_error *error);

/* Numbered as in Pillow. */
typedef enum heft_filter {
    HEFT_NEAREST,
    HEFT_LANCZOS,
    HEFT_BILINEAR,
    HEFT_BICUBIC,
    HEFT_BOX,
    HEFT_HAMMING,
} heft_filter;

extern const char *const heft_filter_names[]; /* ends with NULL */

/* These replace the image. After a failure it must still be released. */

/* Lays a picture that has alpha over an RGB colour. */
heft_status heft_image_flatten(heft_image *image, const uint8_t *background, heft_error *error);

heft_status heft_image_set_channels(heft_image *image, int channels, heft_error *error);

/* `orientation` is EXIF's, from 1 (upright already) to 8. */
heft_status heft_image_turn_upright(heft_image *image, int orientation, heft_error *error);

/* A new size for one axis, and the part of that which is wanted. */
typedef struct heft_new_axis {
    int64_t size;
    int64_t first;
    int64_t count;
} heft_new_axis;

/* An axis whose size does not change stays whole. */
heft_status heft_image_resize(heft_image *image, heft_new_axis width, heft_new_axis height,
                              heft_filter filter, heft_error *error);

/* The pixels as a dense array of height x width x channels. */
heft_array heft_image_array(const heft_image *image);

#endif
