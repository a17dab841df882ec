#include "pipeline/image/image.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory/alloc.h"

heft_status heft_check_pixels(int64_t width, int64_t height, int64_t limit, heft_error *error)
{
    if (width >= 1 && height >= 1 && width <= limit / height)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_INPUT,
                     "a picture of %" PRId64 "x%" PRId64 "; expected from 1 to %" PRId64 " pixels",
                     width, height, limit);
}

heft_status heft_image_allocate(heft_image *image, int64_t width, int64_t height, int channels,
                                heft_error *error)
{
    HEFT_TRY(heft_check_pixels(width, height, HEFT_MAX_PIXELS, error));
    uint8_t *pixels = heft_alloc_data((size_t)(width * height * channels));
    if (!pixels)
        return heft_out_of_memory(error);
    *image = (heft_image){(int)width, (int)height, channels, pixels};
    return HEFT_OK;
}

void heft_image_release(heft_image *image)
{
    heft_free(image->pixels);
    *image = (heft_image){0};
}

heft_array heft_image_array(const heft_image *image)
{
    const int64_t dims[] = {image->height, image->width, image->channels};
    return heft_array_make(HEFT_UINT8, 3, dims, image->pixels);
}

heft_status heft_image_flatten(heft_image *image, const uint8_t *background, heft_error *error)
{
    heft_image result;
    HEFT_TRY(heft_image_allocate(&result, image->width, image->height, 3, error));
    size_t count = (size_t)image->width * (size_t)image->height;
    int colours = image->channels - 1;
    const uint8_t *pixel = image->pixels;
    uint8_t *sample = result.pixels;
    for (size_t i = 0; i < count; i++, pixel += image->channels) {
        int alpha = pixel[colours];
        for (int channel = 0; channel < 3; channel++) {
            int own = pixel[colours == 3 ? channel : 0];
            *sample++ = (uint8_t)((own * alpha + background[channel] * (255 - alpha) + 127) / 255);
        }
    }
    heft_image_release(image);
    *image = result;
    return HEFT_OK;
}

/* ITU-R 601's weights, in units of 2^-16. */
static uint8_t luma(const uint8_t *rgb)
{
    return (uint8_t)((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16);
}

heft_status heft_image_set_channels(heft_image *image, int channels, heft_error *error)
{
    if (image->channels == channels)
        return HEFT_OK;
    heft_image result;
    HEFT_TRY(heft_image_allocate(&result, image->width, image->height, channels, error));
    size_t count = (size_t)image->width * (size_t)image->height;
    for (size_t i = 0; i < count; i++) {
        if (channels == 1)
            result.pixels[i] = luma(image->pixels + 3 * i);
        else
            memset(result.pixels + 3 * i, image->pixels[i], 3);
    }
    heft_image_release(image);
    *image = result;
    return HEFT_OK;
}

static void flip(heft_array *view, int axis)
{
    view->data = heft_array_at(view, (view->dims[axis] - 1) * view->strides[axis]);
    view->strides[axis] = -view->strides[axis];
}

heft_status heft_image_turn_upright(heft_image *image, int orientation, heft_error *error)
{
    if (orientation < 2 || orientation > 8)
        return HEFT_OK;
    heft_array view = heft_image_array(image);
    if (orientation >= 5) {
        view.dims[0] = image->width;
        view.dims[1] = image->height;
        view.strides[1] = view.strides[0];
        view.strides[0] = image->channels;
    }
    /* In each group of four orientations the order is: no flip, left to right, both ways, top to
     * bottom. */
    int flips = (orientation - 1) % 4;
    if (flips == 1 || flips == 2)
        flip(&view, 1);
    if (flips >= 2)
        flip(&view, 0);

    heft_image result;
    HEFT_TRY(heft_image_allocate(&result, view.dims[1], view.dims[0], image->channels, error));
    heft_array upright = heft_image_array(&result);
    heft_array_copy(&upright, &view);
    heft_image_release(image);
    *image = result;
    return HEFT_OK;
}
