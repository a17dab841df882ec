/* RotaryEmbedding, as ONNX and as com.microsoft define it. */
#include "ops/attention/rotary.h"

#include <inttypes.h>

#include "ops/attention/attention.h"
#include "ops/families.h"

typedef struct rotary_params {
    int cos; /* the index of each input; the sines follow the cosines */
    int positions;
    bool microsoft;
    bool interleaved;
    int64_t heads;
    int64_t rotated; /* elements of each head; 0 if the attribute is absent */
} rotary_params;

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    rotary_params *params = memory;
    params->microsoft = node->domain[0] != '\0';
    params->cos = params->microsoft ? 2 : 1;
    params->positions = params->microsoft ? 1 : 3;
    params->interleaved = heft_attr_int(node, "interleaved", 0) != 0;
    params->rotated = heft_attr_int(node, "rotary_embedding_dim", 0);
    if (heft_attr_float(node, "scale", 1) != 1)
        return heft_fail(error, HEFT_UNSUPPORTED, "a scale other than 1 is not supported");
    return heft_attr_heads(node, "num_heads", false, &params->heads, error);
}

/* The number of angles for each token. */
static int64_t pair_count(const heft_call *call)
{
    const heft_array *cosines = call->inputs[((const rotary_params *)call->params)->cos];
    return cosines->dims[cosines->rank - 1];
}

static heft_status view_heads(const heft_call *call, const heft_array *x, heft_array *view)
{
    const rotary_params *params = call->params;
    int64_t heads = x->rank == 4 ? 0 : params->heads;
    if (params->microsoft && heads == 0 && x->rank == 3 && pair_count(call) > 0)
        heads = x->dims[2] / (2 * pair_count(call));
    return heft_view_heads(call, x, heads, view);
}

/* com.microsoft also takes a list: the first token's position, in each sequence or in all. */
static heft_status check_positions(const heft_call *call, const heft_array *x)
{
    const rotary_params *params = call->params;
    const heft_array *positions = heft_input(call, params->positions);
    heft_array tokens = {.rank = 2, .dims = {x->dims[0], x->dims[2]}};
    if (positions && params->microsoft && positions->rank < 2)
        return heft_array_count(positions) == 1
                   ? HEFT_OK
                   : heft_expect_count(call, params->positions, x->dims[0]);

    heft_array given = positions ? *positions : *call->inputs[params->cos];
    given.rank -= !positions;
    if (given.rank == 2 && given.dims[1] == tokens.dims[1] && heft_broadcasts_to(&given, &tokens))
        return HEFT_OK;
    return heft_reject(call, "positions are given for %s tokens; expected %s",
                       heft_shape_text(&given).text, heft_shape_text(&tokens).text);
}

static heft_status infer(const heft_call *call)
{
    const rotary_params *params = call->params;
    const heft_array *cosines = call->inputs[params->cos];
    int rank = heft_input(call, params->positions) ? 2 : 3;
    HEFT_TRY(heft_expect_rank(call, params->cos, rank, rank));
    HEFT_TRY(heft_expect_shape(call, params->cos + 1, rank, cosines->dims));
    heft_array x;
    HEFT_TRY(view_heads(call, call->inputs[0], &x));
    HEFT_TRY(check_positions(call, &x));

    int64_t implied = params->microsoft ? 2 * pair_count(call) : x.dims[3];
    int64_t rotated = params->rotated ? params->rotated : implied;
    if (rotated > x.dims[3])
        return heft_reject(call, "%" PRId64 " elements are to rotate; expected at most %" PRId64,
                           rotated, x.dims[3]);
    if (rotated != 2 * pair_count(call))
        return heft_reject(
            call, "cos_cache has shape %s; expected an angle for each pair of %" PRId64 " elements",
            heft_shape_text(cosines).text, rotated);
    return heft_infer_same_shape(call);
}

int64_t heft_rotation_row(const heft_call *call, int64_t sequence, int64_t token)
{
    const rotary_params *params = call->params;
    const heft_array *positions = heft_input(call, params->positions);
    const heft_array *cosines = call->inputs[params->cos];
    if (!positions)
        return sequence % cosines->dims[0] * cosines->dims[1] + token;
    if (positions->rank == 2)
        return heft_get_int(positions, sequence % positions->dims[0] * positions->dims[1] + token);
    return heft_get_int(positions, sequence % heft_array_count(positions)) + token;
}

heft_status heft_rotation_start(const heft_call *call, heft_rotation *rotation)
{
    const rotary_params *params = call->params;
    const heft_array *positions = heft_input(call, params->positions);
    *rotation = (heft_rotation){.cosines = call->inputs[params->cos],
                                .sines = call->inputs[params->cos + 1],
                                .pairs = pair_count(call),
                                .interleaved = params->interleaved};
    HEFT_TRY(view_heads(call, call->inputs[0], &rotation->heads));
    int64_t rows = rotation->cosines->dims[0];
    for (int64_t i = 0; positions && i < heft_array_count(positions); i++) {
        int64_t given = heft_get_int(positions, i);
        int64_t later = positions->rank == 2 ? 0 : rotation->heads.dims[2] - 1;
        if (given < 0 || given >= rows - later)
            return heft_reject(call, "a position is %" PRId64 "; expected 0 to %" PRId64,
                               given < 0 ? given : heft_max(given, rows), rows - 1);
    }
    return HEFT_OK;
}

static void rotate_head(const heft_call *call, int64_t start, int64_t row)
{
    const rotary_params *params = call->params;
    int64_t pairs = pair_count(call);
    for (int64_t i = 0; i < pairs; i++) {
        int64_t real = start + (params->interleaved ? 2 * i : i);
        int64_t imaginary = real + (params->interleaved ? 1 : pairs);
        double cosine = heft_get(call->inputs[params->cos], row * pairs + i);
        double sine = heft_get(call->inputs[params->cos + 1], row * pairs + i);
        double a = heft_get(call->inputs[0], real);
        double b = heft_get(call->inputs[0], imaginary);
        heft_put(call->outputs[0], real, cosine * a - sine * b);
        heft_put(call->outputs[0], imaginary, sine * a + cosine * b);
    }
}

static heft_status reference(const heft_call *call)
{
    heft_rotation rotation;
    HEFT_TRY(heft_rotation_start(call, &rotation));
    const heft_array x = rotation.heads;
    if (2 * pair_count(call) < x.dims[3])
        heft_array_copy(call->outputs[0], call->inputs[0]);
    for (int64_t sequence = 0; sequence < x.dims[0]; sequence++) {
        for (int64_t token = 0; token < x.dims[2]; token++) {
            int64_t row = heft_rotation_row(call, sequence, token);
            for (int64_t head = 0; head < x.dims[1]; head++)
                rotate_head(call,
                            sequence * x.strides[0] + head * x.strides[1] + token * x.strides[2],
                            row);
        }
    }
    return HEFT_OK;
}

const heft_op heft_rotary_ops[] = {
    {"RotaryEmbedding",
     {3, 4},
     {1, 1},
     HEFT_OP_READS_HALVES,
     .same_type = ~HEFT_BIT(3),
     .params_size = sizeof(rotary_params),
     .parse = parse,
     .infer = infer,
     .reference = reference,
     .attributes = {.integer = "interleaved num_heads rotary_embedding_dim"}},
    {"com.microsoft.RotaryEmbedding",
     {4, 4},
     {1, 1},
     HEFT_OP_READS_HALVES,
     .same_type = ~HEFT_BIT(1),
     .params_size = sizeof(rotary_params),
     .parse = parse,
     .infer = infer,
     .reference = reference,
     .attributes = {.integer = "interleaved is_packed_batching num_heads rotary_embedding_dim",
                    .real = "scale"}},
    {NULL},
};
