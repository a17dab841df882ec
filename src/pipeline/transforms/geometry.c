/* resize, the crops and letterbox. */
#include <inttypes.h>
#include <math.h>

#include "base/numbers/arith.h"
#include "base/numbers/random.h"
#include "pipeline/image/image.h"
#include "pipeline/transforms/transform.h"

/* Every step's first parameter is the size, and its second is the filter or the fill. */
enum {
    SIZE = 0,
    FILTER = 1,
    FILL = 1,
    FIT = 2,
    ROUNDING = 2,
    BOX_FILL = 2,
};

typedef struct extent {
    int64_t height;
    int64_t width;
} extent;

static extent wanted_size(const heft_transform *step)
{
    const heft_argument *size = &step->arguments[SIZE];
    return (extent){(int64_t)heft_number_for(size, 0), (int64_t)heft_number_for(size, 1)};
}

static extent size_of(const heft_cell *cell)
{
    const int64_t *dims = cell->array.dims + heft_row_axis(cell);
    return (extent){dims[0], dims[1]};
}

enum {
    TO_EVEN, /* as torchvision */
    DOWN     /* as transformers */
};

static const char *const roundings[] = {"even", "down", NULL};

static int64_t halve(int64_t spare, int rounding)
{
    if (rounding == DOWN)
        return (int64_t)floor((double)spare / 2);
    return spare < 0 ? spare / 2 : llrint((double)spare / 2);
}

/* ---- resize ---- */

enum {
    STRETCH,
    COVER,
    CONTAIN
};

static const char *const fits[] = {"stretch", "cover", "contain", NULL};

static extent with_shortest_edge(extent old, int64_t edge)
{
    if (old.width <= old.height)
        return (extent){edge * old.height / old.width, edge};
    return (extent){edge, edge * old.width / old.height};
}

static extent fitted(extent old, extent box, int fit)
{
    if (fit == STRETCH)
        return box;
    double down = (double)old.height / (double)box.height;
    double across = (double)old.width / (double)box.width;
    double ratio = fit == COVER ? fmin(down, across) : fmax(down, across);
    return (extent){heft_max(llrint((double)old.height / ratio), 1),
                    heft_max(llrint((double)old.width / ratio), 1)};
}

static heft_status expect_image(const heft_cell *cell, heft_error *error)
{
    HEFT_TRY(heft_cell_expect_picture(cell, error));
    if (cell->array.type != HEFT_UINT8 || cell->channels_first)
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "it needs uint8 with the channels last, and the picture is %s %s; it must "
                         "come before arithmetic and to_chw",
                         heft_type_name(cell->array.type), heft_shape_text(&cell->array).text);
    if (cell->array.dims[2] > HEFT_MAX_NUMBERS)
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "it needs at most %d channels, on the last axis, and the shape is %s",
                         HEFT_MAX_NUMBERS, heft_shape_text(&cell->array).text);
    return heft_check_pixels(cell->array.dims[1], cell->array.dims[0], HEFT_MAX_PIXELS, error);
}

/* What a crop of the centre, which may be NULL, will keep. */
static heft_new_axis kept_by(const heft_transform *crop, int axis, int64_t size)
{
    int64_t kept =
        crop ? heft_min((int64_t)heft_number_for(&crop->arguments[SIZE], axis), size) : size;
    return (heft_new_axis){size, crop ? halve(size - kept, crop->arguments[ROUNDING].word) : 0,
                           kept};
}

static heft_status resize_to(const heft_transform *step, heft_cell *cell, extent size,
                             heft_error *error)
{
    const int64_t *dims = cell->array.dims;
    heft_image image = {(int)dims[1], (int)dims[0], (int)dims[2], cell->array.data};
    heft_filter filter = (heft_filter)step->arguments[FILTER].word;
    bool is_cropped = step->kind == &heft_resize_transform && step->next &&
                      step->next->kind == &heft_center_crop_transform;
    const heft_transform *crop = is_cropped ? step->next : NULL;
    heft_status status = heft_image_resize(&image, kept_by(crop, 1, size.width),
                                           kept_by(crop, 0, size.height), filter, error);
    cell->array = heft_image_array(&image);
    return status;
}

static heft_status resize(const heft_transform *step, heft_cell *cell, uint64_t seed,
                          heft_error *error)
{
    (void)seed;
    HEFT_TRY(expect_image(cell, error));
    const heft_argument *fit = &step->arguments[FIT];
    extent size = wanted_size(step);
    if (fit->count > 0)
        size = fitted(size_of(cell), size, fit->word);
    else if (step->arguments[SIZE].count == 1)
        size = with_shortest_edge(size_of(cell), size.width);
    return resize_to(step, cell, size, error);
}

const heft_transform_kind heft_resize_transform = {
    .name = "resize",
    .parameters = {{"size", HEFT_SIZE},
                   {"filter", HEFT_WORD, "bilinear", heft_filter_names},
                   {"fit", HEFT_WORD, "", fits}},
    .apply = resize,
};

/* ---- Crops ---- */

static heft_status check_fill(const heft_cell *cell, const heft_argument *fill, heft_error *error)
{
    int64_t channels = cell->array.dims[heft_channel_axis(cell)];
    if (fill->count != 1 && fill->count != channels)
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "fill has %d numbers, and the picture %" PRId64 " channels", fill->count,
                         channels);
    for (int i = 0; cell->array.type == HEFT_UINT8 && i < fill->count; i++)
        if (fill->numbers[i] < 0 || fill->numbers[i] > UINT8_MAX)
            return heft_fail(error, HEFT_BAD_ARGUMENT, "fill is %g; bytes hold 0 to 255",
                             fill->numbers[i]);
    return HEFT_OK;
}

static void narrow(heft_array *view, int axis, int64_t start, int64_t size)
{
    view->data = heft_array_at(view, start * view->strides[axis]);
    view->dims[axis] = size;
}

/* Paints the first row, and copies that down. */
static void paint(const heft_cell *cell, const heft_argument *fill)
{
    const heft_array *array = &cell->array;
    int rows = heft_row_axis(cell);
    int channels = heft_channel_axis(cell);
    for (int64_t x = 0; x < array->dims[rows + 1]; x++)
        for (int channel = 0; channel < array->dims[channels]; channel++)
            heft_put(array, x * array->strides[rows + 1] + channel * array->strides[channels],
                     heft_number_for(fill, channel));
    heft_array rest = *array;
    narrow(&rest, rows, 1, array->dims[rows] - 1);
    heft_array first = rest;
    first.data = array->data;
    first.strides[rows] = 0;
    heft_array_copy(&rest, &first);
}

/* Keeps a window, which is filled where it lies outside the picture. */
static heft_status crop(heft_cell *cell, extent size, const int64_t corner[2],
                        const heft_argument *fill, heft_error *error)
{
    HEFT_TRY(check_fill(cell, fill, error));
    HEFT_TRY(heft_check_pixels(size.width, size.height, HEFT_MAX_PIXELS, error));
    if (size.height == size_of(cell).height && size.width == size_of(cell).width)
        return HEFT_OK;
    int rows = heft_row_axis(cell);
    heft_cell window = *cell;
    window.array.dims[rows] = size.height;
    window.array.dims[rows + 1] = size.width;
    HEFT_TRY(heft_cell_allocate(&window.array, error));

    heft_array from = cell->array;
    heft_array to = window.array;
    for (int axis = rows; axis < rows + 2; axis++) {
        int64_t start = corner[axis - rows];
        int64_t kept = heft_min(from.dims[axis], to.dims[axis]);
        narrow(&from, axis, heft_max(start, 0), kept);
        narrow(&to, axis, heft_max(-start, 0), kept);
    }
    if (!heft_same_shape(&to, &window.array))
        paint(&window, fill);
    heft_array_copy(&to, &from);
    heft_cell_take(cell, &window.array);
    return HEFT_OK;
}

static heft_status crop_centre(heft_cell *cell, extent size, int rounding,
                               const heft_argument *fill, heft_error *error)
{
    extent old = size_of(cell);
    const int64_t corner[] = {halve(old.height - size.height, rounding),
                              halve(old.width - size.width, rounding)};
    return crop(cell, size, corner, fill, error);
}

static heft_status center_crop(const heft_transform *step, heft_cell *cell, uint64_t seed,
                               heft_error *error)
{
    (void)seed;
    HEFT_TRY(heft_cell_expect_picture(cell, error));
    return crop_centre(cell, wanted_size(step), step->arguments[ROUNDING].word,
                       &step->arguments[FILL], error);
}

const heft_transform_kind heft_center_crop_transform = {
    .name = "center_crop",
    .parameters = {{"size", HEFT_SIZE},
                   {"fill", HEFT_NUMBERS, "0"},
                   {"rounding", HEFT_WORD, "even", roundings}},
    .apply = center_crop,
};

static int64_t draw_start(uint64_t *seed, int64_t spare)
{
    return heft_random_between(seed, heft_min(spare, 0), heft_max(spare, 0));
}

static heft_status random_crop(const heft_transform *step, heft_cell *cell, uint64_t seed,
                               heft_error *error)
{
    HEFT_TRY(heft_cell_expect_picture(cell, error));
    extent old = size_of(cell);
    extent size = wanted_size(step);
    int64_t corner[2];
    corner[0] = draw_start(&seed, old.height - size.height);
    corner[1] = draw_start(&seed, old.width - size.width);
    return crop(cell, size, corner, &step->arguments[FILL], error);
}

const heft_transform_kind heft_random_crop_transform = {
    .name = "random_crop",
    .parameters = {{"size", HEFT_SIZE}, {"fill", HEFT_NUMBERS, "0"}},
    .apply = random_crop,
};

/* ---- letterbox ---- */

static heft_status letterbox(const heft_transform *step, heft_cell *cell, uint64_t seed,
                             heft_error *error)
{
    (void)seed;
    HEFT_TRY(expect_image(cell, error));
    extent box = wanted_size(step);
    HEFT_TRY(resize_to(step, cell, fitted(size_of(cell), box, CONTAIN), error));
    return crop_centre(cell, box, TO_EVEN, &step->arguments[BOX_FILL], error);
}

const heft_transform_kind heft_letterbox_transform = {
    .name = "letterbox",
    .parameters = {{"size", HEFT_SIZE},
                   {"filter", HEFT_WORD, "bilinear", heft_filter_names},
                   {"fill", HEFT_NUMBERS, "114"}},
    .apply = letterbox,
};
