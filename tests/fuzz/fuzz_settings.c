/* Preprocessing: a saved pipeline, published settings, or steps written out. What is read is
 * applied to a few tiny pictures. */
#include <png.h>

#include "base/numbers/random.h"
#include "fuzz.h"
#include "pipeline/saved.h"
#include "pipeline/stream/stream.h"

enum {
    WIDTH = 7,
    HEIGHT = 5,
    SAMPLES = 2,
    MOST_ITEMS = 4,
    MOST_POLLS = 200,
    SMALL_AREA = 64 * 64,
    HUGE_AREA = 1 << 28
};

/* The same PNG file in each row. */
static heft_tensor pictures(void)
{
    static uint8_t file[1024];
    static int64_t shape[2] = {SAMPLES};
    static const int64_t strides[2] = {0, 1};
    if (shape[1] == 0) {
        uint8_t pixels[HEIGHT * WIDTH * 4];
        uint64_t random = 0;
        for (size_t i = 0; i < sizeof pixels; i++)
            pixels[i] = (uint8_t)heft_random_bits(&random);
        png_image image = {NULL, PNG_IMAGE_VERSION, WIDTH, HEIGHT, PNG_FORMAT_RGBA};
        png_alloc_size_t size = sizeof file;
        require(png_image_write_to_memory(&image, file, &size, 0, pixels, 0, NULL),
                "the picture can be written");
        shape[1] = (int64_t)size;
    }
    return (heft_tensor){file, .rank = 2, .type = HEFT_UINT8, .shape = shape, .strides = strides};
}

static heft_status reply_with_input(void *user, heft_request *request, heft_error *error)
{
    (void)user;
    return heft_request_reply(request, &request->inputs[0], error);
}

static heft_pipeline *create_pipeline(void)
{
    heft_error error;
    heft_pipeline *pipeline;
    require_ok(heft_pipeline_create(0, &pipeline, &error), &error);
    require_ok(heft_pipeline_define(pipeline, "is_wanted", reply_with_input, NULL, &error), &error);
    return pipeline;
}

/* With a source of its own a pipeline ignores the input's, whose paths are never to be opened. */
static void add_source(heft_pipeline *pipeline)
{
    static int64_t numbers[SAMPLES] = {1, 2};
    static const int64_t shape[] = {SAMPLES};
    heft_error error;
    heft_tensor images = pictures();
    heft_tensor labels = {numbers, .rank = 1, .type = HEFT_INT64, .shape = shape};
    require_ok(heft_pipeline_add_tensor(pipeline, "image", &images, &error), &error);
    require_ok(heft_pipeline_add_tensor(pipeline, "label", &labels, &error), &error);
}

static bool read_saved(heft_pipeline *pipeline, const char *path)
{
    heft_error error;
    heft_pipeline *sourceless = create_pipeline();
    succeeded(heft_pipeline_load(sourceless, path, &error), &error);
    heft_pipeline_destroy(sourceless);
    return succeeded(heft_pipeline_load(pipeline, path, &error), &error);
}

static bool read_any(heft_pipeline *pipeline, const char *text, const char *path)
{
    heft_error error;
    heft_offload unset = HEFT_OFFLOAD_UNSET;
    return succeeded(heft_pipeline_map(pipeline, text, NULL, NULL, 0, unset, &error), &error) ||
           succeeded(heft_pipeline_map_published(pipeline, path, NULL, NULL, 0, unset, &error),
                     &error) ||
           read_saved(pipeline, path);
}

/* Huge sizes try the refusals. Those in between are only slow. */
static bool is_slow(const heft_transform *step)
{
    if (!step->kind || step->kind->parameters[0].kind != HEFT_SIZE)
        return false;
    const heft_argument *size = &step->arguments[0];
    double area = heft_number_for(size, 0) * heft_number_for(size, 1);
    return area > SMALL_AREA && area < HUGE_AREA;
}

static bool is_quick(const heft_pipeline *pipeline)
{
    for (int i = 0; i < pipeline->phase_count; i++)
        for (int k = 0; k < pipeline->phases[i].step_count; k++)
            if (is_slow(&pipeline->phases[i].steps[k]))
                return false;
    return true;
}

static bool has_gone_on_too_long(void *polls)
{
    return ++*(int *)polls > MOST_POLLS;
}

static void apply(const heft_pipeline *pipeline)
{
    heft_error error;
    heft_stream *stream;
    heft_options *options = bounded_options();
    heft_status status = heft_stream_open(pipeline, NULL, options, &stream, &error);
    heft_options_destroy(options);
    if (!succeeded(status, &error))
        return;
    int polls = 0;
    heft_stream_watch_for_interrupts(stream, has_gone_on_too_long, &polls);
    for (int i = 0; i < MOST_ITEMS; i++) {
        const heft_item *item;
        if (!succeeded(heft_stream_next(stream, &item, &error), &error) || !item)
            break;
        for (size_t k = 0; k < item->column_count; k++)
            touch(&item->columns[k]);
    }
    const char *explanation;
    require_ok(heft_stream_explain(stream, &explanation, &error), &error);
    heft_stream_close(stream);
}

static void save_and_load(const heft_pipeline *pipeline)
{
    heft_error error;
    json_t *saved;
    require_ok(heft_pipeline_to_json(pipeline, NULL, &saved, &error), &error);
    heft_pipeline *again = create_pipeline();
    add_source(again);
    require_ok(heft_pipeline_from_json(again, saved, &error), &error);
    heft_pipeline_destroy(again);
    json_decref(saved);
}

int fuzz_settings(const uint8_t *bytes, size_t size)
{
    heft_arena arena = {0};
    heft_pipeline *pipeline = create_pipeline();
    add_source(pipeline);
    const char *text = heft_arena_string(&arena, (const char *)bytes, size);
    if (read_any(pipeline, text, as_file(bytes, size))) {
        save_and_load(pipeline);
        if (is_quick(pipeline))
            apply(pipeline);
    }
    heft_pipeline_destroy(pipeline);
    heft_arena_release(&arena);
    return 0;
}
