/* RNN, GRU and LSTM. */
#include "engines/cases/cases.h"

/* Small enough that the gates do not saturate. */
static void add_weights(kernel_case *test, int rank, const int64_t *dims)
{
    const heft_array *weights = case_constant(test, HEFT_FLOAT32, rank, dims);
    for (int64_t i = 0; i < heft_array_count(weights); i++)
        heft_put(weights, i, heft_get(weights, i) / 6);
}

static void add_optional(kernel_case *test, int rank, const int64_t *dims)
{
    if (heft_random_between(test->random, 0, 2))
        case_input(test, HEFT_FLOAT32, rank, dims);
    else
        case_absent(test);
}

static void add_lengths(kernel_case *test, int64_t batch, int64_t steps)
{
    if (heft_random_between(test->random, 0, 2)) {
        case_absent(test);
        return;
    }
    const heft_array *lengths = case_constant(test, HEFT_INT32, SHAPE(batch));
    for (int64_t i = 0; i < batch; i++)
        heft_put_int(lengths, i, heft_random_between(test->random, 0, steps));
}

static void random_cells(void)
{
    static const char *const ways[] = {"forward", "reverse", "bidirectional"};
    static const char *const rectifiers[] = {"Relu", "Relu"};
    uint64_t random = 1;
    for (int i = 0; i < 66; i++) {
        bool plain = i >= 48;
        bool lstm = i % 2 && !plain;
        bool batch_first = heft_random_between(&random, 0, 1);
        int64_t directions = i % 3 == 2 ? 2 : 1;
        int64_t steps = heft_random_between(&random, 1, i % 8 == 7 ? 200 : 5);
        int64_t batch = heft_random_between(&random, 1, 3);
        int64_t features = heft_random_between(&random, 1, 20);
        int64_t size = heft_random_between(&random, 1, 40);
        int64_t rows = (plain ? 1 : 3 + lstm) * size;

        kernel_case test;
        case_start(&test, plain ? "RNN" : lstm ? "LSTM" : "GRU", &random);
        case_input(&test, HEFT_FLOAT32,
                   SHAPE(batch_first ? batch : steps, batch_first ? steps : batch, features));
        add_weights(&test, SHAPE(directions, rows, features));
        add_weights(&test, SHAPE(directions, rows, size));
        add_optional(&test, SHAPE(directions, 2 * rows));
        add_lengths(&test, batch, steps);
        for (int states = lstm ? 2 : 1; states > 0; states--) {
            add_optional(&test, SHAPE(batch_first ? batch : directions,
                                      batch_first ? directions : batch, size));
            case_add_output(&test);
        }
        heft_set_string(test.node, "direction", ways[i % 3]);
        heft_set_int(test.node, "layout", batch_first);
        heft_set_int(test.node, "linear_before_reset", i % 4 == 0);
        if (plain && i % 2)
            heft_set_attr(test.node, &(heft_attr){"activations", .array = heft_array_make(
                                                                     HEFT_STRING, 1, &directions,
                                                                     (void *)rectifiers)});
        check_kernels(&test, 1e-5);
    }
}

const case_generator recurrent_cases[] = {
    {GENERATOR(random_cells), "simd"},
    {0},
};
