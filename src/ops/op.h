/* What an operator means, apart from every engine.
 *
 * Import upgrades old opsets, so an operator has one form here: its latest. An entry is one of
 *   computed   `infer` gives the output shapes and `reference` the values;
 *   a view     `infer`, and `view` to find each output inside input 0;
 *   dynamic    `evaluate` alone, because an output's shape depends on the data, or because it
 *              works on sequences, maps or optionals. It runs between planned segments;
 *   lowered    `lower` alone: it becomes other operators when the model is loaded;
 *   control    If, Loop and Scan, which the executor runs.
 *
 * An entry also declares its traits: the flags, `function`, `reduction` and `product`. Passes and
 * kernels ask for those, and keep no lists of names, so they take on a new operator without being
 * edited. A kernel that serves a trait tests the entry with a predicate, such as "it has a
 * `function`".
 */
#ifndef HEFT_OPS_OP_H
#define HEFT_OPS_OP_H

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "base/threads/ranges.h"
#include "graph/graph.h"

typedef struct heft_random_source heft_random_source;   /* see random/streams.h */
typedef struct heft_expression heft_expression;         /* see elementwise/expression.h */
typedef struct heft_reduction heft_reduction;           /* see reduce/reduce.h */
typedef struct heft_product_traits heft_product_traits; /* see linalg/epilogue.h */

/* One application of a node to arrays. */
typedef struct heft_call {
    const heft_node *node;
    const void *params;              /* node->params */
    const heft_array *const *inputs; /* NULL where absent */
    heft_array *const *outputs;      /* NULL where absent; their types are already set */
    int input_count;
    int output_count;
    heft_arena *scratch; /* emptied after the call; not there for `infer` and `view` */
    heft_arena *storage; /* lasts for the run: for strings and the elements of containers */
    heft_random_source *random;
    heft_buffer *buffers; /* one for each output, for heft_allocate_output; or NULL */
    heft_error *error;

    /* The threads that `evaluate` and `reference` may use, at least one; see heft_parallel_ranges.
     * Only the calling thread may take memory or set the error. */
    heft_share share;
    struct heft_sequence_store *sequences; /* optional; see control/sequence_store.h */
} heft_call;

enum {
    HEFT_VARIADIC = 1 << 30
};

typedef enum heft_op_flag {
    HEFT_OP_CONTROL = 1 << 0,
    HEFT_OP_RANDOM = 1 << 1,     /* never folded, merged or evaluated while binding */
    HEFT_OP_SHAPE_ONLY = 1 << 2, /* reads no input's data: Shape and Size */
    HEFT_OP_UNALIGNED = 1 << 3,  /* only memcpy touches input 0, which may stay in the file */
    HEFT_OP_OPTIONALS = 1 << 4,  /* may read or make an optional that is absent */
    HEFT_OP_PICKS = 1 << 5,      /* reads only as much of input 0 as it writes */
    HEFT_OP_ROUNDS = 1 << 6,     /* a rounding error may move a quantised result by 1 */
    HEFT_OP_KEEPS_TYPE = 1 << 7, /* would mean something else if its halves were widened */
    HEFT_OP_MOVES = 1 << 8,      /* only copies elements; implied for a view, or by HEFT_TENSORS */
    HEFT_OP_REARRANGES = 1 << 9, /* its one output has each element of input 0 exactly once */
    HEFT_OP_COMMUTES = 1 << 10,  /* its two inputs may be swapped */
    HEFT_OP_THREADED = 1 << 11,  /* `reference` or `evaluate` shares large work among threads */
    HEFT_OP_UNKNOWN_COST = 1 << 12, /* neither its operands nor `operations` bound its work */
    HEFT_OP_NARROWS = 1 << 13,      /* a layer, which the user may allow a lower precision */
    HEFT_OP_ONE_LAYOUT = 1 << 14,   /* its later outputs are laid out as the first is */

    /* Its kernel reads float16 as it lies. So a node whose halves are neither the results nor the
     * operands of other arithmetic is not widened. */
    HEFT_OP_READS_HALVES = 1 << 15,
} heft_op_flag;

/* The attributes that a file may give a node, as lists of names with spaces between. Import
 * refuses any other. A name belongs here once it is read, or if it cannot change a result. */
typedef struct heft_attributes {
    const char *integer;
    const char *real;
    const char *string;
    const char *integers;
    const char *reals;
    const char *strings;
    const char *tensor;
    const char *graph;
    const char *type;
    bool open; /* its specification allows any other attribute, to no effect */
} heft_attributes;

/* Whether one of those lists, which may be NULL, has the name. */
bool heft_lists_attribute(const char *names, const char *name);

/* An output that may have the very memory of an input, where the two have the same type, shape and
 * strides. The operator only permits it; the memory planner decides, and asks the kernel. */
typedef enum heft_alias_kind {
    HEFT_NO_ALIAS,

    /* Each element of the output depends on no element of that input but the one in its place. */
    HEFT_OVERWRITES,

    /* The output is that input with a part changed, as a cache is. In place, the work depends on
     * the part alone, and nothing else is written, even by a kernel that fails. */
    HEFT_UPDATES,
} heft_alias_kind;

typedef struct heft_alias {
    heft_alias_kind kind;
    int output;
    unsigned inputs; /* by HEFT_BIT: the output may share the memory of any one of these */
} heft_alias;

enum {
    HEFT_MAX_ALIASES = 2
};

typedef struct heft_op {
    const char *name; /* with its domain unless that is the default: "ai.onnx.ml.Scaler" */
    struct {
        int min; /* this many are never NULL; nor is any input of a variadic operator */
        int max;
    } inputs, outputs;
    unsigned flags;

    unsigned accepts;   /* the heft_type_class set allowed for inputs; 0 means HEFT_REALS */
    unsigned same_type; /* inputs that must share a type, by HEFT_BIT; bit 31 stands for the rest */

    /* Inputs whose values `infer` and `view` read, by HEFT_BIT. They are real numbers, dense and
     * aligned. Of other inputs those two may read only the type, rank and dimensions. */
    unsigned shape_inputs;

    /* Inputs that are weights, by HEFT_BIT. Once the model is loaded only kernels read their
     * elements, so a packing may take a constant's place; see weights/weights.h. */
    unsigned weight_inputs;

    /* The outputs that may be computed in place, besides what `function` implies; see
     * heft_op_alias. `reference` must work both ways. */
    heft_alias aliases[HEFT_MAX_ALIASES];

    heft_attributes attributes; /* those of every opset; io/onnx/schemas.c has the others */

    /* Set if it is element-wise: the function that gives an element of its one output from the
     * elements of its inputs, which broadcast. */
    const heft_expression *function;

    /* Set if each element of its first output combines many of input 0's. */
    const heft_reduction *reduction;

    /* Set if it is a strided copy once its axes are split: gives views of its output and of input
     * 0, which may have any strides, in one shape. False if that takes too many axes. */
    bool (*as_copy)(const heft_call *call, heft_array *to, heft_array *from);

    /* Set if it is a matrix product or a convolution: which, and what its epilogue can hold. */
    const heft_product_traits *product;

    /* Reads and checks the attributes, once, into `params_size` zeroed bytes. Input types are
     * known. Tables may go in node->graph->arena. HEFT_UNSUPPORTED is for valid ONNX that heft
     * cannot run. */
    size_t params_size;
    heft_status (*parse)(const heft_node *node, void *params, heft_error *error);

    /* Sets the types of the outputs that do not have input 0's; see heft_set_output_type. */
    heft_status (*types)(const heft_node *node, heft_error *error);

    /* Emits the node's replacement, and gives every output with heft_emit_result (graph/build.h).
     * Types are known and shapes are not. An entry with other functions may emit nothing, and
     * the node stays. */
    heft_status (*lower)(heft_node *node, heft_error *error);

    /* Sets each output's rank and dimensions, and checks everything about the inputs' shapes that
     * kernels rely on. It runs for each new shape, so it is quick and allocates nothing. */
    heft_status (*infer)(const heft_call *call);

    /* Sets an output's strides, and its offset in elements into input 0, whose strides may be
     * anything. False if those allow no view, which cannot be if it is dense. Called in order for
     * the outputs that are not empty, with `offset` as the call before left it, or else 0. */
    bool (*view)(const heft_call *call, int output, int64_t *offset);

    /* Plain C over dense, aligned arrays, and the oracle for every engine. Writes all of each
     * output. Not called when every output is empty. */
    heft_status (*reference)(const heft_call *call);

    /* Computes from dense, aligned inputs, making each output with heft_allocate_output. An
     * optional that is absent has type HEFT_NO_TYPE, as an input or an output. */
    heft_status (*evaluate)(const heft_call *call);

    /* Arithmetic operations, for estimates. NULL means about one for each element moved. */
    double (*operations)(const heft_call *call);

    const void *family_data; /* what sets this entry apart, where several share functions */
} heft_op;

#define HEFT_BIT(index) (1U << (index))
#define HEFT_ALL_BITS (~0U)

static inline bool heft_has_bit(unsigned bits, int index)
{
    return (bits >> (index < 31 ? index : 31)) & 1U;
}

/* `index` is below HEFT_MAX_ALIASES. An element-wise operator may overwrite either of its first two
 * inputs. The later ones of a variadic operator are still to be read when it writes. */
static inline heft_alias heft_op_alias(const heft_op *op, int index)
{
    if (op->function && index == 0)
        return (heft_alias){HEFT_OVERWRITES, 0, HEFT_BIT(0) | HEFT_BIT(1)};
    return op->aliases[index];
}

static inline bool heft_op_is_copy(const heft_op *op)
{
    return op->as_copy != NULL;
}

/* NULL if there is none. */
const heft_op *heft_op_find(const char *domain, const char *op_type);

/* Every operator in turn; NULL past the last. */
const heft_op *heft_op_at(int index);

/* ---- For the functions of an entry ---- */

/* For a loop that is specialised by constant arguments, such as the size of an element. */
#define HEFT_SPECIALIZED static inline __attribute__((always_inline))

/* NULL if absent. */
static inline const heft_array *heft_input(const heft_call *call, int index)
{
    return index < call->input_count ? call->inputs[index] : NULL;
}

static inline heft_array *heft_output(const heft_call *call, int index)
{
    return index < call->output_count ? call->outputs[index] : NULL;
}

/* NULL also for a tensor of shape [0], which some exporters write for an absent input. */
static inline const heft_array *heft_optional_input(const heft_call *call, int index)
{
    const heft_array *input = heft_input(call, index);
    return input && input->rank == 1 && input->dims[0] == 0 ? NULL : input;
}

/* Fails because of the inputs' shapes or values. The caller adds which node it was. */
#define heft_reject(call, ...) heft_fail((call)->error, HEFT_BAD_INPUT, __VA_ARGS__)

/* Does nothing if the node lacks that output. */
void heft_set_output_type(const heft_node *node, int index, heft_type type);

/* `types` for operators whose outputs are all bool, all int64 or all float32. */
heft_status heft_types_bool(const heft_node *node, heft_error *error);
heft_status heft_types_int64(const heft_node *node, heft_error *error);
heft_status heft_types_float(const heft_node *node, heft_error *error);

/* Reads an attribute that names a type by its ONNX code. With no fallback it is required. */
heft_status heft_attr_type(const heft_node *node, const char *name, heft_type fallback,
                           heft_type *type, heft_error *error);

/* Likewise, for a type that must be in HEFT_REALS. */
heft_status heft_attr_real_type(const heft_node *node, const char *name, heft_type fallback,
                                heft_type *type, heft_error *error);

/* `infer` for operators whose outputs all have the shape of input 0. */
heft_status heft_infer_same_shape(const heft_call *call);

/* `infer` for operators whose one output has the shape that all inputs broadcast to. */
heft_status heft_infer_broadcast(const heft_call *call);

/* Widens the shape of `result` to take in `other`, by NumPy's rules. */
heft_status heft_broadcast_into(const heft_call *call, heft_array *result, const heft_array *other);

/* Whether `array` broadcasts to the shape of `target` without widening it. */
bool heft_broadcasts_to(const heft_array *array, const heft_array *target);

/* Checks an axis, which may count from the end, and gives it counted from the start. */
heft_status heft_check_axis(const heft_call *call, int64_t axis, int rank, int *result);

/* Checks a list of distinct axes, and gives them as a set of HEFT_BITs. */
heft_status heft_check_axes(const heft_call *call, const heft_array *axes, int rank, unsigned *set);

/* Checks that an input, if present, has a rank from `min` to `max`. */
heft_status heft_expect_rank(const heft_call *call, int input, int min, int max);

/* Checks that an input, if present, has exactly `count` elements. */
heft_status heft_expect_count(const heft_call *call, int input, int64_t count);

/* Checks that an input, if present, has this shape. */
heft_status heft_expect_shape(const heft_call *call, int input, int rank, const int64_t *dims);

/* Checks that a rank does not exceed HEFT_MAX_RANK. */
heft_status heft_check_rank(const heft_call *call, int64_t rank);

/* Zeroed memory that lasts for the call. NULL, with the error set, if there is none. */
void *heft_scratch(const heft_call *call, int64_t count, size_t size);

/* Likewise, but uninitialised, and aligned for tensor data. */
void *heft_scratch_data(const heft_call *call, int64_t count, size_t size);

/* Zeroed doubles for each of the call's threads, of which no two share a line of the cache. */
typedef struct heft_thread_rows {
    double *first; /* NULL, with the error set, if there is no memory */
    int64_t stride;
} heft_thread_rows;

heft_thread_rows heft_scratch_rows(const heft_call *call, int64_t count);

static inline double *heft_thread_row(heft_thread_rows rows, int worker)
{
    return rows.first + worker * rows.stride;
}

/* For `evaluate`: gives an output its shape and uninitialised data. Does nothing if it is absent.
 */
heft_status heft_allocate_output(const heft_call *call, int index, int rank, const int64_t *dims);

#endif
