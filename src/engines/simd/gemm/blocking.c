/* How the driver cuts a product up, and what it will cost. */
#include <stdlib.h>

#include "engines/simd/gemm/formats/paired.h"

/* Rates of one core of a middling server. */
static const double fmas_per_us = 3200;
static const double memory_bytes_per_us = 9000;
static const double cache_bytes_per_us = 20000;

static const double least_thread_us = 2.5;
static const double least_task_us = 2;
static const double brief_us = 60;
static const double product_start_us = 0.03;

enum {
    LEAST_COPIED_ROWS = 48, /* that are worth a block of their own, to spare a second copy */
    WHOLE_TILES = 24,       /* rows that tiles of every height divide */
    MAX_BLOCK_ROWS = 512    /* more would only push a block's results out of the cache */
};

double HEFT_SIMD(arithmetic_us)(double fmas, double weight_bytes)
{
    double computing = fmas / fmas_per_us;
    double fetching = weight_bytes / memory_bytes_per_us;
    /* The two overlap, though never perfectly. */
    return computing > fetching ? computing + fetching / 4 : fetching + computing / 4;
}

int HEFT_SIMD(threads_for)(const heft_site *site, double serial_us)
{
    int asked = site->tuning.knobs[PRODUCT_KNOB_THREADS];
    double useful = asked > 0 ? asked : serial_us / least_thread_us;
    return useful >= site->share.threads ? site->share.threads : (int)heft_max((int)useful, 1);
}

static double serial_us(const heft_product *product)
{
    double batches = (double)heft_product_batches(product);
    double rows = (double)product->rows;
    double depth = (double)heft_product_depth(product);
    double vectors = (double)heft_ceil_div(product->columns, VEC_WIDTH);
    const heft_format *format = product->format;
    if (format->serial_us)
        return batches * (product_start_us + format->serial_us(product));
    double fmas = depth * vectors * (rows * heft_step_cost(format) + format->expanding_cost);
    double b_bytes = depth * vectors * VEC_WIDTH * format->step_bytes;
    double c_bytes = rows * (double)product->columns * sizeof(float);
    double rounded_bytes =
        format == &HEFT_SIMD(bf16) ? rows * (double)product->tap_depth * sizeof(float) : 0;
    return batches * (product_start_us + HEFT_SIMD(arithmetic_us)(fmas, b_bytes) +
                      (c_bytes + rounded_bytes) / cache_bytes_per_us);
}

/* The size of the fewest equal parts that are no larger than `limit`, as a multiple of `unit`. */
static int64_t even_part(int64_t total, int64_t limit, int64_t unit)
{
    if (total <= limit)
        return total;
    return heft_round_up(heft_ceil_div(total, heft_ceil_div(total, limit)), unit);
}

/* A panel, the next one and a block of A must fit the second-level cache together. */
static int64_t choose_pass_depth(const heft_product *product, int asked, int64_t cache_floats)
{
    int64_t depth = heft_product_depth(product);
    int64_t limit = heft_clamp(cache_floats / 4 / product->blocking.panel_width, 256, 1024);
    if (product->b_packed && product->rows <= heft_tile_rows(TILE_MAX_VECTORS))
        limit = depth; /* B is read only once */
    int64_t part = even_part(depth, asked > 0 ? asked : limit, VEC_WIDTH);
    /* A pass may start in the middle of a tap. */
    part = heft_min(part, (PRODUCT_MAX_SPANS - 1) * product->tap_depth);
    const heft_format *format = product->blocking.format;
    return format->pass_depth ? format->pass_depth(product, part) : part;
}

int64_t HEFT_SIMD(whole_depth)(const heft_product *product, int64_t suggested)
{
    (void)suggested;
    return heft_product_depth(product);
}

static int64_t row_limit(const heft_product *product, int64_t cache_floats)
{
    const heft_blocking *blocking = &product->blocking;
    /* Taps of neighbouring rows overlap. */
    int64_t row_floats = heft_clamp(llabs(product->map.row_stride) * product->taps[0], 1,
                                    heft_max(blocking->pass_depth, 1));
    if (blocking->b_stays_cached)
        return heft_clamp(4096 / row_floats / WHOLE_TILES, 2, 4) * WHOLE_TILES;
    return heft_clamp(cache_floats * 2 / 5 / row_floats, WHOLE_TILES, MAX_BLOCK_ROWS);
}

static void choose_columns(heft_product *product, double total_us)
{
    heft_blocking *blocking = &product->blocking;
    int64_t panels = heft_ceil_div(product->columns, blocking->panel_width);
    int64_t blocks = heft_product_batches(product) * blocking->row_blocks;
    int64_t together = panels;
    if (!heft_shares_evenly(blocks, blocking->threads) ||
        (blocking->threads > 1 && !blocking->b_stays_cached)) {
        double strips = least_task_us * (double)blocks * (double)panels / total_us;
        together = heft_clamp((int64_t)strips, 1, heft_max(panels / blocking->threads, 1));
    }
    /* A brief product of one row would lose more by handing tasks over than it could gain. */
    if (product->rows == 1 && blocks == 1 && total_us < brief_us * blocking->threads)
        together = heft_ceil_div(panels, blocking->threads);
    blocking->block_columns = together * blocking->panel_width;
    blocking->column_blocks = heft_ceil_div(panels, together);
}

static void choose_rows(heft_product *product, int asked, int64_t cache_floats)
{
    heft_blocking *blocking = &product->blocking;
    const heft_format *format = blocking->format;
    int64_t usual = heft_max(row_limit(product, cache_floats), format->least_block_rows);
    int64_t limit = asked > 0 ? asked : usual;
    if (format->most_block_rows > 0)
        limit = heft_min(limit, format->most_block_rows);
    int64_t blocks = heft_ceil_div(product->rows, limit);
    /* If each thread has blocks of its own, no row is copied twice. */
    int64_t unshared = heft_round_up(blocks, blocking->threads);
    bool copies_rows = format->copies_rows && format->copies_rows(product);
    if (asked <= 0 && copies_rows && product->rows / unshared >= LEAST_COPIED_ROWS)
        blocks = unshared;
    int64_t others =
        heft_product_batches(product) * heft_ceil_div(product->columns, blocking->panel_width);
    int64_t most = product->rows / (WHOLE_TILES / 2);
    while (asked <= 0 && blocks < most && !heft_shares_evenly(blocks * others, blocking->threads))
        blocks++;
    blocking->block_rows = heft_ceil_div(product->rows, blocks);
    blocking->row_blocks = heft_ceil_div(product->rows, blocking->block_rows);
}

static const heft_format *running_format(const heft_product *product)
{
#if HEFT_HAS_PAIRED_PRODUCTS
    if (heft_pairs_expanded(product))
        return &HEFT_SIMD(paired_expanded);
#endif
    return product->format;
}

int64_t HEFT_SIMD(block_product)(heft_product *product, const heft_site *site)
{
    const int *knobs = site->tuning.knobs;
    int64_t cache_floats = (int64_t)(heft_cpu_info()->l2_bytes / sizeof(float));
    double total_us = serial_us(product);
    heft_blocking *blocking = &product->blocking;
    blocking->threads = HEFT_SIMD(threads_for)(site, total_us);
    blocking->panel_width =
        heft_panel_width(product->format, product->columns, knobs[PRODUCT_KNOB_VECTORS]);
    blocking->format = running_format(product);
    blocking->pass_depth = choose_pass_depth(product, knobs[PRODUCT_KNOB_DEPTH], cache_floats);
    /* Threads divide the larger of A and B between them, and each reads all of the other. */
    blocking->b_stays_cached = product->b_packed && product->rows > product->columns &&
                               blocking->pass_depth * product->columns <= cache_floats / 2;
    blocking->c_is_large = product->rows * product->c_stride > cache_floats / 2;
    choose_rows(product, knobs[PRODUCT_KNOB_ROWS], cache_floats);
    choose_columns(product, total_us);
    double task_us = total_us / (double)heft_product_tasks(product);
    blocking->tasks_together = heft_max((int64_t)(least_task_us / 2 / task_us), 1);
    blocking->reading = READ_IN_PLACE;
    blocking->worker_floats = 0;
    if (blocking->format->plan)
        blocking->format->plan(product);
    return blocking->threads * blocking->worker_floats;
}

int64_t HEFT_SIMD(block_product_alone)(heft_product *product, const heft_site *site)
{
    heft_site alone = *site;
    alone.tuning.knobs[PRODUCT_KNOB_THREADS] = 1;
    alone.tuning.knobs[PRODUCT_KNOB_ROWS] = (int)product->rows;
    return HEFT_SIMD(block_product)(product, &alone);
}

heft_streams HEFT_SIMD(product_streams)(const heft_product *product, const void *b)
{
    const heft_blocking *blocking = &product->blocking;
    if (product->rows > 1 || blocking->threads == 1)
        return (heft_streams){0};
    const int64_t columns = blocking->column_blocks / blocking->threads * blocking->block_columns;
    const double bytes = (double)(columns * product->tap_depth) * product->format->step_bytes;
    return (heft_streams){b, (int64_t)bytes};
}

double HEFT_SIMD(estimate_product)(const heft_product *product)
{
    return serial_us(product) / product->blocking.threads;
}

int HEFT_SIMD(product_tunings)(const heft_product *product, heft_tuning *tunings)
{
    const heft_blocking *usual = &product->blocking;
    int64_t depth = heft_product_depth(product);
    int count = 0;
    for (int vectors = usual->panel_width / VEC_WIDTH - 1; vectors >= 2; vectors--)
        count = heft_add_tuning(tunings, count, PRODUCT_KNOB_VECTORS, vectors);
    if (usual->block_rows >= 2 * WHOLE_TILES)
        count = heft_add_tuning(tunings, count, PRODUCT_KNOB_ROWS, (usual->block_rows + 1) / 2);
    if (usual->row_blocks > 1)
        count = heft_add_tuning(tunings, count, PRODUCT_KNOB_ROWS, usual->block_rows * 2);
    if (usual->pass_depth >= 256 && product->rows > TILE_MAX_ROWS)
        count = heft_add_tuning(tunings, count, PRODUCT_KNOB_DEPTH, (usual->pass_depth + 1) / 2);
    if (usual->pass_depth < depth)
        count = heft_add_tuning(tunings, count, PRODUCT_KNOB_DEPTH, usual->pass_depth * 2);
    if (usual->threads > 1 && serial_us(product) < 20 * least_thread_us * usual->threads)
        count = heft_add_tuning(tunings, count, PRODUCT_KNOB_THREADS, usual->threads / 2);
    return count;
}
