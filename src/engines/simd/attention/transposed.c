/* Attention with everything transposed, so that a query keeps one lane throughout. Keys and values
 * are then only ever broadcast, and are read where they lie; and the softmax never looks across
 * lanes. Each query has its highest score so far, and sums that are relative to that. */
#include "engines/simd/attention/attention.h"
#include "engines/simd/gemm/formats/bf16.h"
#include "engines/simd/gemm/panels.h"
#include "engines/simd/reduce/fold.h"
#include "engines/simd/vec/rough_math.h"

enum {
    LINE_FLOATS = 16,
    KEYS_AHEAD = 4 /* how early a value is fetched into the first-level cache */
};

/* Rows that the next product will want, to be fetched into the second-level cache. */
typedef struct upcoming {
    const float *data;
    int64_t stride;
    int64_t rows;
    int64_t columns;
} upcoming;

static upcoming rows_of(heft_cache_view view, int64_t first, int64_t count, int64_t columns)
{
    if (view.column != 1 || view.has_halves || count == 0)
        return (upcoming){0};
    return (upcoming){(const float *)view.data + first * view.row, view.row, count, columns};
}

/* C = A B + C * kept, where B and C have dense rows of a lane for each query. */
typedef struct lane_product {
    heft_matrix_view a;
    int64_t depth;
    bool is_bf16;
    const float *b;
    float *c;
    const vec *kept; /* NULL if C holds nothing yet */
    vec *peaks;      /* raised to the highest of C; or NULL */

    /* The rows of a head lie too far apart for the processor's prefetcher. */
    int64_t ahead; /* from a tile's first element of A to the one that it fetches */
    upcoming later;
} lane_product;

typedef vec lane_sums[TILE_MAX_ROWS][TILE_MAX_VECTORS];

VEC_INLINE void accumulate(bool is_bf16, int rows, int vectors, lane_sums sums,
                           const lane_product *product)
{
    const heft_matrix_view a = product->a;
    const float *column = a.data;
    const float *b = product->b;
    const float *end = b + product->depth * vectors * VEC_WIDTH;
    const float *later = product->later.data;
    do {
        vec_prefetch(column + product->ahead);
        vec_prefetch_l2(later);
        later += product->later.stride;
        vec b_row[TILE_MAX_VECTORS];
        VEC_UNROLL
        for (int v = 0; v < vectors; v++, b += VEC_WIDTH)
            b_row[v] = vec_load(b);
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            vec factor = vec_broadcast(column[r * a.row]);
            VEC_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = vec_multiply_add(is_bf16, factor, b_row[v], sums[r][v]);
        }
        column += a.column;
    } while (b != end);
}

VEC_INLINE void compute_tile(bool is_bf16, int rows, int vectors, const lane_product *product)
{
    lane_sums sums;
    VEC_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] = vec_zero();
    accumulate(is_bf16, rows, vectors, sums, product);

    float *c = product->c;
    const vec *kept = product->kept;
    vec *peaks = product->peaks;
    if (kept) {
        VEC_UNROLL
        for (int i = 0; i < rows * vectors; i++) {
            vec *sum = &sums[i / vectors][i % vectors];
            *sum = vec_fma(vec_load(c + i * VEC_WIDTH), kept[i % vectors], *sum);
        }
    }
    VEC_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        vec_store(c + i * VEC_WIDTH, sums[i / vectors][i % vectors]);
    if (peaks) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            vec peak = peaks[v];
            VEC_UNROLL
            for (int r = 0; r < rows; r++)
                peak = vec_max(sums[r][v], peak);
            peaks[v] = peak;
        }
    }
}

#define DEFINE(is_bf16, rows, vectors)                                                             \
    static void tile_##is_bf16##_##rows##x##vectors(const lane_product *product)                   \
    {                                                                                              \
        compute_tile(is_bf16, rows, vectors, product);                                             \
    }
TILE_SHAPES(DEFINE, 0)
TILE_SHAPES(DEFINE, 1)

typedef void tile_function(const lane_product *product);

#define ENTRY(is_bf16, rows, vectors)                                                              \
    [(vectors)-1][(rows)-1][is_bf16] = tile_##is_bf16##_##rows##x##vectors,
static tile_function *const tile_functions[TILE_MAX_VECTORS][TILE_MAX_ROWS][2] = {
    TILE_SHAPES(ENTRY, 0) TILE_SHAPES(ENTRY, 1)};

static void multiply(lane_product product, int rows, int vectors)
{
    int tiles = (rows - 1) / heft_tile_rows(vectors) + 1;
    int shorter = rows / tiles;
    int taller = rows % tiles;
    const upcoming later = product.later;
    int64_t row = 0;
    int64_t column = 0;
    for (int t = 0; t < tiles; t++) {
        int64_t height = shorter + (t < taller);
        /* A tile fetches one line from as many rows as it takes steps. */
        bool fetches = row < later.rows;
        product.later.data = fetches ? later.data + row * later.stride + column : product.b;
        product.later.stride = fetches ? later.stride : 0;
        tile_functions[vectors - 1][height - 1][product.is_bf16](&product);
        product.a.data += height * product.a.row;
        product.c += height * vectors * VEC_WIDTH;
        column += LINE_FLOATS;
        if (column >= later.columns) {
            column = 0;
            row += product.depth;
        }
    }
}

typedef struct progress {
    const heft_head *head;
    int vectors;
    int64_t lanes;
    float *queries; /* depth x lanes, scaled */
    float *mixed;   /* width x lanes */
    float *scores;  /* a block of keys x lanes */
    float *addends; /* likewise: the mask, which is the scores unless they are capped */
    float *rounded; /* a block of keys or of values, widened or in pairs */
    vec peaks[TILE_MAX_VECTORS]; /* these two are as in heft_weighing */
    vec sums[TILE_MAX_VECTORS];
} progress;

/* Some keys or values, on their way to `rounded`. Scattered ones are gathered there first. */
static heft_rounding to_round(const progress *self, heft_matrix_view sheet, int64_t count,
                              int64_t length)
{
    const int64_t padded = heft_round_up(length, VEC_WIDTH);
    const float *from = sheet.data;
    if (sheet.column == 1)
        return (heft_rounding){from, sheet.row, self->rounded, padded, count, length};
    heft_matrix rows = {(const char *)from, count, length, sheet.row, sheet.column};
    HEFT_SIMD(pack_panel)(&rows, self->rounded);
    return (heft_rounding){self->rounded, padded, self->rounded, padded, count, length};
}

/* Some keys or values as floats. */
static heft_matrix_view floats_of(const progress *self, heft_cache_view view, int64_t first,
                                  int64_t count, int64_t length)
{
    view = heft_cache_moved(view, first * view.row);
    if (!view.has_halves)
        return (heft_matrix_view){(float *)view.data, view.row, view.column};
    const int64_t run = view.column == 1 ? length : 1;
    for (int64_t row = 0; row < count; row++) {
        const uint16_t *from = (const uint16_t *)view.data + row * view.row;
        float *to = self->rounded + row * length;
        for (int64_t i = 0; i < length; i += run)
            HEFT_SIMD(halves_to_floats)(from + i * view.column, to + i, run);
    }
    return (heft_matrix_view){self->rounded, length, 1};
}

/* These two give the A of a product. */
static heft_matrix_view block_of_keys(const progress *self, int64_t first, int64_t count)
{
    const heft_matrix_view key = floats_of(self, self->head->key, first, count, self->head->depth);
    if (!self->head->is_bf16)
        return key;
    heft_rounding keys = to_round(self, key, count, self->head->depth);
    keys.to_stride /= 2;
    HEFT_SIMD(round_rows)(keys);
    return (heft_matrix_view){self->rounded, keys.to_stride, 1};
}

static heft_matrix_view block_of_values(const progress *self, int64_t first, int64_t count)
{
    const heft_matrix_view value =
        floats_of(self, self->head->value, first, count, self->head->width);
    if (!self->head->is_bf16)
        return (heft_matrix_view){value.data, value.column, value.row};
    heft_rounding values = to_round(self, value, count, self->head->width);
    HEFT_SIMD(pair_rows)(values);
    return (heft_matrix_view){self->rounded, 1, values.to_stride};
}

static void load_queries(const progress *self)
{
    const heft_head *head = self->head;
    heft_matrix columns = {(const char *)head->query.data, head->depth, head->queries,
                           head->query.column, head->query.row};
    HEFT_SIMD(pack_panel)(&columns, self->queries);
    const float scale = head->scale;
    float *end = self->queries + head->depth * self->lanes;
    for (float *at = self->queries; at < end; at += VEC_WIDTH)
        vec_store(at, vec_load(at) * scale);
    heft_rounding in_place = {self->queries, self->lanes, self->queries,
                              self->lanes,   head->depth, self->lanes};
    if (head->is_bf16)
        HEFT_SIMD(pair_rows)(in_place);
}

static bool mask_is_zero(const heft_head *head, int64_t first, int64_t count)
{
    const heft_matrix_view mask = head->mask;
    int64_t rows = mask.row ? head->queries : 1;
    int64_t columns = mask.column ? count : 1;
    ivec bits = {0};
    for (int64_t row = 0; row < rows; row++) {
        const float *from = mask.data + row * mask.row + first * mask.column;
        for (int64_t i = 0; i < columns; i += VEC_WIDTH)
            bits |= (ivec)vec_load_up_to(from + i, columns - i);
    }
    return vec_reduce_sum(vec_abs((vec)bits)) == 0;
}

/* False if it would add nothing. */
static bool load_mask(const progress *self, int64_t first, int64_t count)
{
    const heft_head *head = self->head;
    const heft_matrix_view mask = head->mask;
    if (!mask.data || mask_is_zero(head, first, count))
        return false;
    const float *from = mask.data + first * mask.column;
    if (mask.row != 0) {
        heft_matrix columns = {(const char *)from, count, head->queries, mask.column, mask.row};
        HEFT_SIMD(pack_panel)(&columns, self->addends);
        return true;
    }
    for (int64_t key = 0; key < count; key++)
        for (int64_t lane = 0; lane < self->lanes; lane += VEC_WIDTH)
            vec_store(self->addends + key * self->lanes + lane,
                      vec_broadcast(from[key * mask.column]));
    return true;
}

/* Puts -inf among the addends for each key that is out of a query's sight. False if there are
 * neither those nor a mask. */
static bool load_addends(const progress *self, int64_t first, int64_t count)
{
    const heft_head *head = self->head;
    const bool has_mask = load_mask(self, first, count);
    if (heft_keys_of_query(head, 0).end >= first + count &&
        heft_keys_of_query(head, head->queries - 1).first <= first)
        return has_mask;
    float bounds[2][TILE_MAX_COLUMNS];
    for (int64_t lane = 0; lane < self->lanes; lane++) {
        const heft_key_range seen = heft_keys_of_query(head, heft_min(lane, head->queries - 1));
        bounds[0][lane] = (float)heft_clamp(seen.first - first, 0, count);
        bounds[1][lane] = (float)heft_clamp(seen.end - first, 0, count);
    }
    const vec hidden = vec_broadcast(-INFINITY);
    for (int64_t key = 0; key < count; key++) {
        const vec place = vec_broadcast((float)key);
        for (int64_t lane = 0; lane < self->lanes; lane += VEC_WIDTH) {
            float *at = self->addends + key * self->lanes + lane;
            vec addend = has_mask ? vec_load(at) : vec_zero();
            addend = vec_select(vec_less(place, vec_load(bounds[0] + lane)), hidden, addend);
            vec_store(at, vec_select(vec_less(place, vec_load(bounds[1] + lane)), addend, hidden));
        }
    }
    return true;
}

static void cap_scores(const progress *self, int64_t count, bool has_addends, vec *peaks)
{
    const float cap = self->head->softcap;
    for (int v = 0; v < self->vectors; v++) {
        for (int64_t at = v * VEC_WIDTH; at < count * self->lanes; at += self->lanes) {
            vec score = vec_tanh(vec_load(self->scores + at) * (1 / cap)) * cap;
            if (has_addends)
                score += vec_load(self->addends + at);
            vec_store(self->scores + at, score);
            peaks[v] = vec_max(score, peaks[v]);
        }
    }
}

static void fetch_now(upcoming wanted)
{
    for (int64_t row = 0; row < wanted.rows; row++)
        for (int64_t i = 0; i < wanted.columns; i += LINE_FLOATS)
            vec_prefetch_l2(wanted.data + row * wanted.stride + i);
}

/* These two turn one vector's column of scores into weights, and give their sum. */
static vec weigh_floats(float *scores, int64_t lanes, int64_t count, vec peak)
{
    vec sum = vec_zero();
    for (int64_t key = 0; key < count; key++, scores += lanes) {
        vec weight = vec_softmax_weight(vec_load(scores) - peak);
        vec_store(scores, weight);
        sum += weight;
    }
    return sum;
}

static vec weigh_into_pairs(float *scores, int64_t lanes, int64_t count, vec peak)
{
    vec sum = vec_zero();
    float *pairs = scores;
    for (int64_t key = 0; key < count; key += 2, scores += 2 * lanes, pairs += lanes) {
        vec first = vec_rough_softmax_weight(vec_load(scores) - peak);
        vec second = vec_zero();
        if (key + 1 < count)
            second = vec_rough_softmax_weight(vec_load(scores + lanes) - peak);
        vec_store(pairs, vec_pair_up(first, second));
        sum += first + second;
    }
    return sum;
}

/* Turns scores into weights, and gives the factor that brings earlier sums to the new peaks. */
static void weigh(progress *self, int64_t count, const vec *peaks, vec *shrinkage)
{
    const int64_t lanes = self->lanes;
    for (int v = 0; v < self->vectors; v++) {
        const vec peak = peaks[v];
        float *scores = self->scores + v * VEC_WIDTH;
        vec sum = self->head->is_bf16 ? weigh_into_pairs(scores, lanes, count, peak)
                                      : weigh_floats(scores, lanes, count, peak);
        shrinkage[v] = vec_exp_of_shifted(self->peaks[v] - peak);
        self->sums[v] = vec_fma(self->sums[v], shrinkage[v], sum);
        self->peaks[v] = peak;
    }
}

static void take_block(progress *self, int64_t first, int count)
{
    const heft_head *head = self->head;
    vec ones[TILE_MAX_VECTORS];
    vec peaks[TILE_MAX_VECTORS];
    vec shrinkage[TILE_MAX_VECTORS];
    for (int v = 0; v < TILE_MAX_VECTORS; v++) {
        ones[v] = vec_broadcast(1);
        peaks[v] = self->peaks[v];
    }
    const heft_matrix_view keys = block_of_keys(self, first, count);
    const bool has_addends = load_addends(self, first, count);
    const bool caps = head->softcap > 0;
    lane_product scoring = {
        .a = keys,
        .depth = heft_places(head->is_bf16, head->depth),
        .is_bf16 = head->is_bf16,
        .b = self->queries,
        .c = self->scores,
        .kept = has_addends && !caps ? ones : NULL,
        .peaks = caps ? NULL : peaks,
        .ahead = heft_tile_rows(self->vectors) * keys.row,
        .later = rows_of(head->value, first, count, head->width),
    };
    multiply(scoring, count, self->vectors);
    if (caps)
        cap_scores(self, count, has_addends, peaks);

    weigh(self, count, peaks, shrinkage);

    const heft_matrix_view values = block_of_values(self, first, count);
    const int64_t next = first + count;
    lane_product mixing = {
        .a = values,
        .depth = heft_places(head->is_bf16, count),
        .is_bf16 = head->is_bf16,
        .b = self->scores,
        .c = self->mixed,
        .kept = first ? shrinkage : NULL,
        .ahead = KEYS_AHEAD * values.column,
        .later = rows_of(head->key, next, heft_min(count, head->keys - next), head->depth),
    };
    multiply(mixing, (int)head->width, self->vectors);
}

/* Writes up to a vector of queries, and of their columns. */
static void write_square(const progress *self, int v, int64_t column)
{
    const heft_head *head = self->head;
    const int64_t query = (int64_t)v * VEC_WIDTH;
    const int columns = (int)heft_min(head->width - column, VEC_WIDTH);
    const vec factor = 1 / self->sums[v];
    vec square[VEC_WIDTH];
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH; i++) {
        const float *mixed = self->mixed + (column + i) * self->lanes + query;
        square[i] = i < columns ? vec_load(mixed) * factor : vec_zero();
    }
    vec_transpose(square);
    const heft_matrix_view y = head->y;
    for (int i = 0; i < heft_min(head->queries - query, VEC_WIDTH); i++) {
        float *to = y.data + (query + i) * y.row + column * y.column;
        if (heft_gives_zeros(head, self->sums[v][i]))
            square[i] = vec_zero();
        if (y.column == 1)
            vec_store_up_to(to, square[i], columns);
        else
            for (int k = 0; k < columns; k++)
                to[k * y.column] = square[i][k];
    }
}

bool HEFT_SIMD(attend_in_lanes)(const heft_head *head, float *scratch)
{
    progress self = {head, (int)heft_ceil_div(head->queries, VEC_WIDTH)};
    self.lanes = (int64_t)self.vectors * VEC_WIDTH;
    self.queries = scratch;
    self.mixed = self.queries + head->depth * self.lanes;
    self.scores = self.mixed + head->width * self.lanes;
    self.addends = self.scores + (head->softcap > 0 ? ATTENTION_KEY_BLOCK * self.lanes : 0);
    self.rounded = self.addends + ATTENTION_KEY_BLOCK * self.lanes;
    const heft_weighing start = heft_start_weighing(head->sink);
    for (int v = 0; v < self.vectors; v++) {
        self.peaks[v] = vec_broadcast(start.peak);
        self.sums[v] = vec_broadcast(start.sum);
    }

    int64_t block = heft_ceil_div(head->keys, heft_ceil_div(head->keys, ATTENTION_KEY_BLOCK));
    block = heft_round_up(block, VEC_WIDTH);
    fetch_now(rows_of(head->key, 0, heft_min(block, head->keys), head->depth));
    load_queries(&self);
    for (int64_t first = 0; first < head->keys; first += block)
        take_block(&self, first, (int)heft_min(block, head->keys - first));
    for (int v = 0; v < self.vectors; v++)
        for (int64_t column = 0; column < head->width; column += VEC_WIDTH)
            write_square(&self, v, column);
    return !heft_may_hide(head) || fold_is_finite(self.mixed, head->width * self.lanes);
}
