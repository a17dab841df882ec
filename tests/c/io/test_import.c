/* Import of a model that tests/data/import/make.py wrote, whole and damaged. */
#include <stdlib.h>
#include <string.h>

#include "io/onnx/import.h"
#include "ops/resolve.h"
#include "support/check.h"

static const char path[] = "tests/data/import/features.onnx";

static int read_file(void **state)
{
    static heft_file file;
    heft_error error;
    *state = &file;
    return heft_file_read(path, &file, &error);
}

static int close_file(void **state)
{
    heft_file_close(*state);
    return 0;
}

static void assert_defined(const heft_value *value, const bool *defined, const heft_graph *graph)
{
    assert_true(!value || value->id < graph->value_count);
    assert_true(!value || value->constant || defined[value->id]);
}

/* Every value is defined in its own graph before it is read. */
static void assert_well_formed(const heft_graph *graph)
{
    bool *defined = test_calloc((size_t)graph->value_count + 1, sizeof *defined);
    for (int i = 0; i < graph->input_count; i++)
        defined[graph->inputs[i]->id] = true;
    HEFT_FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->input_count; i++)
            assert_defined(node->inputs[i], defined, graph);
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                defined[node->outputs[i]->id] = true;
        for (int i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph)
                assert_well_formed(node->attrs[i].graph);
    }
    for (int i = 0; i < graph->output_count; i++)
        assert_defined(graph->outputs[i], defined, graph);
    test_free(defined);
}

static void reads_the_whole_model(void **state)
{
    (void)state;
    heft_onnx onnx;
    heft_error error;
    assert_ok(heft_onnx_open(path, (heft_file_access){.map = true}, &onnx, &error), &error);
    assert_well_formed(onnx.graph);
    assert_string_equal(onnx.graph->first->op_type, "Slice");
    assert_string_equal(onnx.graph->last->op_type, "If");
    assert_int_equal(onnx.graph->last->capture_count, 3);
    assert_string_equal(onnx.metadata[0].value, "value");

    assert_int_equal(onnx.graph->input_count, 5);
    assert_int_equal(onnx.inputs[0].shape[0], -1);
    assert_string_equal(onnx.inputs[0].dim_names[0], "n");
    assert_string_equal(onnx.inputs[2].type_name, "seq(tensor(int64))");
    assert_string_equal(onnx.inputs[3].type_name, "map(int64,tensor(float))");
    assert_string_equal(onnx.inputs[4].name, "b");
    assert_true(onnx.inputs[4].optional);
    assert_int_equal(heft_array_count(onnx.defaults[4]), 2);
    assert_ok(heft_resolve(onnx.graph, NULL, &error), &error);
    heft_onnx_close(&onnx);
}

/* A copy of exactly the right size, so that AddressSanitizer sees any read beyond it. */
static uint8_t *copy_of(const heft_file *file, size_t size)
{
    uint8_t *bytes = malloc(size ? size : 1);
    assert_non_null(bytes);
    return memcpy(bytes, file->bytes, size);
}

static heft_status try_to_load(const uint8_t *bytes, size_t size, heft_error *error)
{
    heft_onnx onnx;
    heft_status status = heft_onnx_open_memory(bytes, size, &onnx, error);
    if (status == HEFT_OK) {
        assert_well_formed(onnx.graph);
        status = heft_resolve(onnx.graph, NULL, error);
    }
    heft_onnx_close(&onnx);
    return status;
}

static void refuses_every_truncation(void **state)
{
    const heft_file *file = *state;
    for (size_t size = 0; size < file->size; size++) {
        heft_error error;
        uint8_t *bytes = copy_of(file, size);
        heft_status status = try_to_load(bytes, size, &error);
        free(bytes);
        /* A cut between the last fields leaves a valid model that only lacks its function. */
        if (status == HEFT_UNSUPPORTED)
            assert_fails(status, &error, HEFT_UNSUPPORTED, "Scale");
        else
            assert_fails(status, &error, HEFT_BAD_MODEL, size ? "truncated" : "empty");
    }
}

static void survives_changed_bytes(void **state)
{
    enum {
        TRIALS = 20000
    };
    const heft_file *file = *state;
    unsigned seed = 1;
    int loaded = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint8_t *bytes = copy_of(file, file->size);
        for (int changes = 1 + trial % 3; changes > 0; changes--) {
            size_t at = (size_t)rand_r(&seed) % file->size;
            int number = rand_r(&seed);
            bytes[at] = (uint8_t)(trial % 2 ? number : bytes[at] ^ (1 << number % 8));
        }
        heft_error error = {HEFT_OK};
        heft_status status = try_to_load(bytes, file->size, &error);
        free(bytes);
        loaded += status == HEFT_OK;
        assert_true(status == HEFT_OK || (error.status == status && error.message[0]));
    }
    assert_in_range(loaded, 1, TRIALS / 2);
}

static void reads_a_lone_tensor(void **state)
{
    (void)state;
    /* dims: 2, FLOAT, then float_data twice: first alone, then packed. */
    const char bytes[] = "\x08\x02\x10\x01\x25\0\0\x80\x3f\x22\x04\0\0\0\x40";
    heft_arena arena = {0};
    heft_array array;
    heft_error error;
    assert_ok(heft_onnx_read_tensor(bytes, sizeof bytes - 1, &arena, &array, &error), &error);
    assert_int_equal(array.rank, 1);
    assert_memory_equal(array.data, ((float[]){1, 2}), 2 * sizeof(float));
    assert_fails(heft_onnx_read_tensor(bytes, 9, &arena, &array, &error), &error, HEFT_BAD_MODEL,
                 "it holds 4 bytes, but float of shape [2] needs 8");
    heft_arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_whole_model),
        cmocka_unit_test(refuses_every_truncation),
        cmocka_unit_test(survives_changed_bytes),
        cmocka_unit_test(reads_a_lone_tensor),
    };
    return cmocka_run_group_tests(tests, read_file, close_file);
}
