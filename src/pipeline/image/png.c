#include <png.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "base/numbers/text.h"
#include "pipeline/image/codecs.h"

typedef struct source {
    const uint8_t *next;
    size_t left;
    bool has_given_pixels;
} source;

static void on_error(png_structp png, const char *message)
{
    heft_error_set(png_get_error_ptr(png), HEFT_BAD_INPUT, "unreadable PNG: %s", message);
    png_longjmp(png, 1);
}

/* Left alone, libpng prints its warnings. They concern chunks that make no difference here. */
static void on_warning(png_structp png, const char *message)
{
    (void)png;
    (void)message;
}

/* The end chunk holds nothing, so a file that lacks only that, or part of it, has lost nothing. */
static void complete_end_chunk(source *from)
{
    static const uint8_t end[] = {0, 0, 0, 0, 'I', 'E', 'N', 'D', 0xae, 0x42, 0x60, 0x82};
    if (from->left < sizeof end && memcmp(from->next, end, from->left) == 0) {
        from->next = end;
        from->left = sizeof end;
    }
}

static void read_bytes(png_structp png, uint8_t *bytes, size_t size)
{
    source *from = png_get_io_ptr(png);
    bool starts_chunk = png_get_io_state(png) & PNG_IO_CHUNK_HDR;
    if (starts_chunk && from->has_given_pixels)
        complete_end_chunk(from);
    if (size > from->left)
        png_error(png, "the file is truncated");
    memcpy(bytes, from->next, size);
    from->next += size;
    from->left -= size;
    /* libpng asks for as much memory as any chunk but IDAT claims to hold, up to 2 GB. */
    if (starts_chunk && memcmp(bytes + 4, "IDAT", 4) != 0 && png_get_uint_32(bytes) > from->left)
        png_error(png, "the file is truncated");
}

static heft_status read_pixels(png_structp png, png_infop info, const heft_decoding *how,
                               heft_image *image, heft_error *error)
{
    png_uint_32 width = png_get_image_width(png, info);
    png_uint_32 height = png_get_image_height(png, info);
    HEFT_TRY(heft_check_pixels(width, height, how->max_pixels, error));
    png_set_expand(png);
    png_set_strip_16(png);
    if (!how->background)
        png_set_strip_alpha(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    int channels = png_get_channels(png, info);
    HEFT_TRY(heft_image_allocate(image, width, height, channels, error));

    size_t row_bytes = (size_t)image->width * (size_t)channels;
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < (size_t)image->height; y++)
            png_read_row(png, image->pixels + y * row_bytes, NULL);
    return HEFT_OK;
}

/* The last text chunk of that keyword; NULL if there is none. */
static const char *find_text(png_structp png, png_infop info, const char *keyword)
{
    png_textp texts;
    for (int i = png_get_text(png, info, &texts, NULL) - 1; i >= 0; i--)
        if (strcmp(texts[i].key, keyword) == 0)
            return texts[i].text;
    return NULL;
}

/* ImageMagick keeps EXIF data as text: three lines of heading, and then hexadecimal digits. Gives
 * the number of bytes. */
static size_t parse_raw_profile(const char *text, uint8_t *bytes)
{
    for (int line = 0; line < 3 && *text; text++)
        line += *text == '\n';
    for (size_t size = 0;; size++) {
        text += strspn(text, " \r\n");
        if (!heft_scan_hex_byte(&text, &bytes[size]))
            return size;
    }
}

static heft_status read_orientation(png_structp png, png_infop info, int *orientation,
                                    heft_error *error)
{
    heft_picture_tags tags = {.xmp = find_text(png, info, "XML:com.adobe.xmp")};
    tags.xmp_size = tags.xmp ? strlen(tags.xmp) : 0;

    png_uint_32 size;
    uint8_t *chunk;
    uint8_t *parsed = NULL;
    const char *profile = find_text(png, info, "Raw profile type exif");
    if (png_get_eXIf_1(png, info, &size, &chunk)) {
        tags.exif = chunk;
        tags.exif_size = size;
    } else if (profile) {
        tags.exif = parsed = heft_alloc(strlen(profile) / 2 + 1, 1);
        if (!parsed)
            return heft_out_of_memory(error);
        tags.exif_size = parse_raw_profile(profile, parsed);
    }
    heft_status status = heft_find_orientation(&tags, orientation, error);
    heft_free(parsed);
    return status;
}

static heft_status decode(png_structp png, png_infop info, const heft_decoding *how,
                          heft_image *image, int *orientation, heft_error *error)
{
    if (setjmp(png_jmpbuf(png)))
        return HEFT_BAD_INPUT;
    png_read_info(png, info);
    HEFT_TRY(read_pixels(png, info, how, image, error));
    source *from = png_get_io_ptr(png);
    from->has_given_pixels = true;
    png_read_end(png, info); /* the orientation may follow the pixels */
    return read_orientation(png, info, orientation, error);
}

heft_status heft_decode_png(const uint8_t *bytes, size_t size, const heft_decoding *how,
                            heft_image *image, int *orientation, heft_error *error)
{
    source from = {bytes, size};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &from, read_bytes);
    heft_status status =
        info ? decode(png, info, how, image, orientation, error) : heft_out_of_memory(error);
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}
