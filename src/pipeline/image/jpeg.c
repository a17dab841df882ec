#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "pipeline/image/codecs.h"

/* What comes before XMP data. Its NUL counts. */
#define XMP_MARK "http://ns.adobe.com/xap/1.0/"

enum {
    TAGS_MARKER = JPEG_APP0 + 1 /* both EXIF's and XMP's */
};

typedef struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr handlers;
    jmp_buf escape;
    int64_t max_pixels;
    bool has_run_out; /* the file has ended, and libjpeg has made up an end marker */
    heft_error *error;
} decoder;

/* Once the file has run out, that is the cause, whatever libjpeg makes of it. */
static heft_status refuse(const decoder *self, const char *reason)
{
    return heft_fail(self->error, HEFT_BAD_INPUT, "unreadable JPEG: %s",
                     self->has_run_out ? "the file is truncated" : reason);
}

static void on_error(j_common_ptr jpeg)
{
    decoder *self = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    bool is_cut_short = jpeg->err->msg_code == JWRN_HIT_MARKER;
    refuse(self, is_cut_short ? "it is truncated or damaged: its data ends before its pixels do"
                              : message);
    longjmp(self->escape, 1);
}

/* Whether a warning leaves all pixels as the file's author meant them. After any other, libjpeg
 * would go on and make some up. */
static bool is_harmless(const decoder *self, int warning)
{
    switch (warning) {
    case JWRN_ADOBE_XFORM:
    case JWRN_EXTRANEOUS_DATA:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL:
        return true;
    case JWRN_JPEG_EOF:
        /* If more than the end marker is missing, Huffman decoding warns again. Arithmetic decoding
         * does not, since its data may leave out any zeros at the end. */
        return !self->has_run_out && !self->jpeg.arith_code;
    default:
        return false;
    }
}

/* Levels from 0 up are for tracing. */
static void on_message(j_common_ptr jpeg, int level)
{
    decoder *self = jpeg->client_data;
    if (level >= 0)
        return;
    bool may_go_on = is_harmless(self, jpeg->err->msg_code);
    self->has_run_out |= jpeg->err->msg_code == JWRN_JPEG_EOF;
    if (!may_go_on)
        on_error(jpeg);
}

/* libjpeg gives no warning if a file ends between two scans. */
static bool has_all_scans(const struct jpeg_decompress_struct *jpeg)
{
    for (int component = 0; component < jpeg->num_components; component++) {
        /* A component's first scan gives it its table. */
        if (!jpeg->comp_info[component].quant_table)
            return false;
        /* Each entry is how many low bits are still to come, or -1 before any has. */
        for (int k = 0; jpeg->progressive_mode && k < DCTSIZE2; k++)
            if (jpeg->coef_bits[component][k] != 0)
                return false;
    }
    return true;
}

static bool starts_with(jpeg_saved_marker_ptr marker, const char *mark, size_t size)
{
    return marker->data_length >= size && memcmp(marker->data, mark, size) == 0;
}

/* The first EXIF segment and the last XMP one, as in Pillow. */
static heft_picture_tags find_tags(const struct jpeg_decompress_struct *jpeg)
{
    heft_picture_tags tags = {0};
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
        if (!tags.exif && starts_with(marker, HEFT_EXIF_MARK, sizeof HEFT_EXIF_MARK)) {
            tags.exif = marker->data;
            tags.exif_size = marker->data_length;
        } else if (starts_with(marker, XMP_MARK, sizeof XMP_MARK)) {
            tags.xmp = (const char *)marker->data;
            tags.xmp_size = marker->data_length;
        }
    }
    return tags;
}

/* By Adobe's convention a sample is the light that an ink leaves, not the amount of ink. */
static void convert_cmyk(const uint8_t *cmyk, uint8_t *rgb, int width)
{
    for (int x = 0; x < width; x++, cmyk += 4, rgb += 3)
        for (int channel = 0; channel < 3; channel++)
            rgb[channel] = (uint8_t)((cmyk[channel] * cmyk[3] + 127) / 255);
}

static void read_rows(struct jpeg_decompress_struct *jpeg, const heft_image *image)
{
    JSAMPARRAY inks = NULL;
    if (jpeg->out_color_space == JCS_CMYK)
        inks = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * jpeg->output_width, 1);
    size_t row_bytes = (size_t)image->width * (size_t)image->channels;
    while (jpeg->output_scanline < jpeg->output_height) {
        uint8_t *row = image->pixels + jpeg->output_scanline * row_bytes;
        jpeg_read_scanlines(jpeg, inks ? inks : &row, 1);
        if (inks)
            convert_cmyk(inks[0], row, image->width);
    }
}

static heft_status decode(decoder *self, const uint8_t *bytes, size_t size, heft_image *image,
                          int *orientation)
{
    if (setjmp(self->escape))
        return HEFT_BAD_INPUT;
    struct jpeg_decompress_struct *jpeg = &self->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, bytes, size);
    jpeg_save_markers(jpeg, TAGS_MARKER, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    HEFT_TRY(
        heft_check_pixels(jpeg->image_width, jpeg->image_height, self->max_pixels, self->error));
    const heft_picture_tags tags = find_tags(jpeg);
    HEFT_TRY(heft_find_orientation(&tags, orientation, self->error));

    int channels = jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3;
    if (channels == 3 && jpeg->out_color_space != JCS_CMYK)
        jpeg->out_color_space = JCS_RGB;
    HEFT_TRY(
        heft_image_allocate(image, jpeg->image_width, jpeg->image_height, channels, self->error));
    jpeg_start_decompress(jpeg); /* reads all the scans, if there are several */
    if (!has_all_scans(jpeg))
        return refuse(self, "it is truncated: it ends before its last scan");
    read_rows(jpeg, image);
    return HEFT_OK;
}

heft_status heft_decode_jpeg(const uint8_t *bytes, size_t size, const heft_decoding *how,
                             heft_image *image, int *orientation, heft_error *error)
{
    decoder self = {.max_pixels = how->max_pixels, .error = error};
    self.jpeg.err = jpeg_std_error(&self.handlers);
    self.jpeg.client_data = &self;
    self.handlers.error_exit = on_error;
    self.handlers.emit_message = on_message;
    heft_status status = decode(&self, bytes, size, image, orientation);
    jpeg_destroy_decompress(&self.jpeg);
    return status;
}
