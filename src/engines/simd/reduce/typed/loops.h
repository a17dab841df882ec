/* The inner loops of the kernels that work along axes, for one element type.
 *
 * Each *.inc.h here is a template over evec.h, and each type's source file includes them all. A
 * kernel cuts its work into blocks and calls through this table, so it is compiled only once for
 * all types. Untyped pointers are to elements of the table's type, and distances count those. */
#ifndef HEFT_ENGINES_SIMD_REDUCE_TYPED_LOOPS_H
#define HEFT_ENGINES_SIMD_REDUCE_TYPED_LOOPS_H

#include "engines/simd/grid.h"
#include "engines/simd/reduce/fold.h"
#include "ops/reduce/reduction_kind.h"
#include "ops/support/sort.h"

enum {
    REAL_LOOP_TYPES = HEFT_F32 | HEFT_F64,
    LOOP_TYPES = REAL_LOOP_TYPES | HEFT_I64 | HEFT_I32 | HEFT_BYTE_TYPES,
    MOST_COLUMNS = 1024, /* of a block that a loop goes down; fold_columns has no limit */
    MOST_RANKED = 112    /* elements for keep_ranked, which a lane of any type can count */
};

/* Contiguous lines, none of them empty. A column has one element of each. */
typedef struct line_block {
    const void *data;
    int64_t lines;
    int64_t length;
    int64_t stride; /* from one line to the next */
} line_block;

/* Which element wins. NaN beats every number. */
typedef struct arg_rule {
    bool largest;
    bool last; /* of those that tie */
} arg_rule;

typedef struct scan_rule {
    bool multiplies;
    bool exclusive;
    bool backward;
} scan_rule;

/* Of the terms e^(x - peak) of a row. */
typedef struct exponential_sum {
    double peak;
    double excess; /* their sum less 1 */
} exponential_sum;

/* y = (x - centre) factor + offset */
typedef struct affine_map {
    double centre;
    double factor;
    double offset;
} affine_map;

typedef struct layer_norm_rule {
    bool centred;
    float epsilon;
    const void *scale;
    const void *bias; /* may be NULL */
    float *means;     /* for each line; either may be NULL */
    float *factors;
} layer_norm_rule;

/* Reads `count` elements that are `step` apart into a dense list. */
typedef void gather_loop(void *to, const void *from, int64_t step, int64_t count);

/* Joins a block into `totals`, which like `centres` has room for whole vectors. */
typedef void fold_loop(fold_kind kind, const line_block *x, const void *centres, void *totals);

/* Finds the winners, and where they are. */
typedef void arg_loop(arg_rule rule, const line_block *x, void *winners, int64_t *places);

/* These write a block that is laid out as `x` is. */
typedef void scan_loop(scan_rule rule, const line_block *x, void *y);
typedef void softmax_loop(bool logarithm, const line_block *x, void *y);

/* Where there are two, one works along each line and the other down each column. */
typedef struct typed_loops {
    int64_t size; /* of an element */

    gather_loop *gather, *gather_f64, *gather_i64;
    gather_loop *gather_f32; /* for float16, which has no other loop */
    void (*scatter)(void *to, int64_t step, const void *from, int64_t count);

    void (*start_totals)(fold_kind kind, void *totals, int64_t count);
    fold_loop *fold_lines, *fold_columns;

    /* Turns totals of so many terms into results. Those of exponentials get their centres back. */
    void (*finish_totals)(heft_result_kind result, int64_t terms, const void *peaks, void *totals,
                          int64_t count);

    arg_loop *arg_lines, *arg_columns;
    scan_loop *scan_lines, *scan_columns;

    /* Lists in order the elements that are at least as good as `bound`, or all if that is NULL,
     * with keys that sort the best first. Returns their number. */
    int64_t (*list_candidates)(bool largest, const void *x, int64_t length, const void *bound,
                               heft_sort_entry *entries);

    /* Moves the element of this rank, from 1, to the front of a list that has room for whole
     * vectors. If any is NaN, so is that. */
    void (*keep_ranked)(bool largest, void *list, int64_t count, int64_t rank);

    /* Copies the elements of `x` that the entries name. */
    void (*pick)(void *to, int64_t step, const void *x, const heft_sort_entry *entries,
                 int64_t count);

    /* ---- Only for floats ---- */

    softmax_loop *softmax_lines, *softmax_columns;

    /* Writes the terms too, unless `y` is NULL. */
    exponential_sum (*sum_exponentials)(const void *x, int64_t length, void *y);

    void (*layer_norm)(const layer_norm_rule *rule, const line_block *x, void *y);

    /* The total of a row. */
    double (*total)(fold_kind kind, const void *x, int64_t length, double centre);

    /* `y` may be `x`. */
    void (*map_row)(affine_map map, const void *x, int64_t length, void *y);

    /* The operands are y, x and a list of centres, whose step is 0 or one element. The factors lie
     * `room` elements after the centres, and the offsets as far again. */
    void (*map_patch)(const patch *part, int64_t room);

    /* scale / sqrt(variance + epsilon), into a list that has room for whole vectors. */
    void (*divide_by_deviations)(const void *scales, const void *variances, float epsilon,
                                 int64_t count, void *factors);
} typed_loops;

extern const typed_loops HEFT_SIMD(f32_loops), HEFT_SIMD(f64_loops), HEFT_SIMD(i64_loops),
    HEFT_SIMD(i32_loops), HEFT_SIMD(i8_loops), HEFT_SIMD(u8_loops), HEFT_SIMD(f16_loops);

/* For one of LOOP_TYPES, float16 or bool. */
static inline const typed_loops *loops_for(heft_type type)
{
    switch (type) {
    case HEFT_FLOAT32:
        return &HEFT_SIMD(f32_loops);
    case HEFT_FLOAT64:
        return &HEFT_SIMD(f64_loops);
    case HEFT_FLOAT16:
        return &HEFT_SIMD(f16_loops);
    case HEFT_INT64:
        return &HEFT_SIMD(i64_loops);
    case HEFT_INT32:
        return &HEFT_SIMD(i32_loops);
    case HEFT_INT8:
        return &HEFT_SIMD(i8_loops);
    default:
        return &HEFT_SIMD(u8_loops);
    }
}

/* The address `offset` elements on. */
static inline void *element_at(const typed_loops *loops, const void *data, int64_t offset)
{
    return (char *)data + offset * loops->size;
}

#endif
