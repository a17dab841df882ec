/* Saving a model with its external data and supplies. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "io/onnx/save.h"
#include "support/check.h"
#include "support/folder.h"
#include "support/supplies.h"

static const char source_path[] = SUPPLIES_FOLDER "/model.onnx";
static heft_error error;
static char path[PATH_MAX];
static float pair[] = {20, 21};
static heft_supplied_tensor absent;
static heft_onnx_source source;

static int set_up(void **state)
{
    (void)state;
    absent = supplied_pair("absent", pair);
    source = (heft_onnx_source){source_path, {.share.threads = 1}, .supplies = {&absent, 1}};
    snprintf(path, sizeof path, "%s/saved.onnx", folder_start());
    return heft_make_folders(path, &error);
}

static int tear_down(void **state)
{
    (void)state;
    folder_finish();
    return 0;
}

static heft_model *open_saved(void)
{
    heft_model *model;
    assert_ok(open_source((heft_model_source){path}, NULL, NULL, &model, &error), &error);
    return model;
}

static void assert_saved_whole(const char *data_file)
{
    heft_model *model = open_saved();
    assert_has_its_external_data(model);
    assert_weight_is(model, "from_absent", 20, 21);
    assert_weight_is(model, "from_inner", 1, 2);
    assert_int_equal(model->onnx.file_count, data_file ? 2 : 1);
    if (data_file)
        assert_string_equal(model->onnx.data_files[0].location, data_file);
    heft_model_close(model);
}

static void a_model_that_needs_nothing_keeps_every_byte(void **state)
{
    (void)state;
    const char *const models[] = {"tests/data/import/features.onnx",
                                  "tests/data/exporters/transformer_dynamo.onnx"};
    for (int i = 0; i < HEFT_COUNT(models); i++) {
        heft_file original, saved;
        assert_ok(heft_file_read(models[i], &original, &error), &error);
        source = (heft_onnx_source){.bytes = original.bytes, .size = original.size};
        assert_ok(heft_onnx_save(&source, path, &error), &error);
        assert_ok(heft_file_read(path, &saved, &error), &error);
        assert_int_equal(saved.size, original.size);
        assert_memory_equal(saved.bytes, original.bytes, saved.size);
        heft_file_close(&original);
        heft_file_close(&saved);
    }
}

static void external_data_goes_inline_if_it_fits(void **state)
{
    (void)state;
    assert_ok(heft_onnx_save(&source, path, &error), &error);
    assert_int_equal(folder_count_files(NULL), 1);
    assert_saved_whole(NULL);
}

static void supplied_tensors_of_every_kind_are_saved(void **state)
{
    (void)state;
    const char *words[] = {"", "word"};
    uint8_t nibbles[] = {7, 0xff, 2};
    const heft_supplied_tensor tensors[] = {
        absent,
        supplied_pair("inner", pair),
        supplied_pair("sparse", pair),
        supplied_pair("nested", pair),
        {"words", heft_array_make(HEFT_STRING, 1, (int64_t[]){2}, (void *)words)},
        {"nibbles", heft_array_make(HEFT_INT4, 1, (int64_t[]){3}, nibbles)},
    };
    source.supplies = (heft_supplies){tensors, HEFT_COUNT(tensors)};
    assert_ok(heft_onnx_save(&source, path, &error), &error);
    heft_model *model = open_saved();
    assert_weight_is(model, "from_inner", 20, 21);
    assert_weight_is(model, "from_sparse", 20, 21);
    assert_weight_is(model, "from_branch", 20, 21);
    const float expected[] = {7, -1, 2};
    assert_memory_equal(run_for_output(model, "from_nibbles").data, expected, sizeof expected);
    const char *const *saved_words = run_for_output(model, "from_words").data;
    assert_string_equal(saved_words[0], "");
    assert_string_equal(saved_words[1], "word");
    forget_outputs();
    heft_model_close(model);
}

static void a_large_model_gets_a_data_file_and_may_be_saved_over_itself(void **state)
{
    (void)state;
    assert_ok(heft_onnx_save_within(&source, path, 0, &error), &error);
    assert_int_equal(folder_count_files(NULL), 2);
    assert_saved_whole("saved.onnx.data");
    source = (heft_onnx_source){path, {.map = true}};
    assert_ok(heft_onnx_save_within(&source, path, 0, &error), &error);
    assert_saved_whole("saved.onnx.1.data");
    assert_ok(heft_onnx_save(&source, path, &error), &error);
    assert_saved_whole(NULL);
}

static void a_failure_leaves_the_old_file(void **state)
{
    (void)state;
    assert_ok(heft_onnx_save(&source, path, &error), &error);
    char obstacle[PATH_MAX + 8];
    snprintf(obstacle, sizeof obstacle, "%s.data/", path);
    assert_ok(heft_make_folders(obstacle, &error), &error);
    assert_fails(heft_onnx_save_within(&source, path, 0, &error), &error, HEFT_IO_ERROR,
                 "it is a folder");
    source.supplies.tensor_count = 0;
    assert_fails(heft_onnx_save(&source, path, &error), &error, HEFT_IO_ERROR, "absent.data");
    assert_saved_whole(NULL);
}

/* Whether it was saved. The copy has just the right size, for AddressSanitizer. */
static bool save_changed(const heft_file *file, size_t size, size_t place, uint8_t flipped)
{
    uint8_t *bytes = malloc(size);
    assert_non_null(bytes);
    memcpy(bytes, file->bytes, size);
    bytes[place] ^= flipped;
    const heft_onnx_source changed = {
        .bytes = bytes, .size = size, .supplies = {&absent, 1, .data_folder = SUPPLIES_FOLDER}};
    error.message[0] = '\0';
    bool saved = heft_onnx_save(&changed, "/dev/null", &error) == HEFT_OK;
    assert_true(saved || error.message[0]);
    free(bytes);
    return saved;
}

static void damaged_bytes_are_saved_or_refused(void **state)
{
    (void)state;
    heft_file file;
    assert_ok(heft_file_read(source_path, &file, &error), &error);
    assert_true(save_changed(&file, file.size, 0, 0));
    assert_false(save_changed(&file, file.size / 2, 0, 0));
    for (size_t place = 0; place < file.size; place++) {
        save_changed(&file, place + 1, 0, 0);
        for (int bit = 0; bit < 8; bit++)
            save_changed(&file, file.size, place, (uint8_t)(1 << bit));
    }
    heft_file_close(&file);
}

/* Makes the bytes from `start` on a field, whose length takes three bytes. */
static uint8_t *wrap(uint8_t *start, const uint8_t *end, int tag)
{
    ptrdiff_t length = end - start;
    const uint8_t header[] = {(uint8_t)(tag << 3 | 2), (uint8_t)(length | 0x80),
                              (uint8_t)(length >> 7 | 0x80), (uint8_t)(length >> 14)};
    return memcpy(start - sizeof header, header, sizeof header);
}

static void endless_nesting_is_refused(void **state)
{
    (void)state;
    const int graph_in_attribute = 6, attribute_in_node = 5, node_in_graph = 1, graph_in_model = 7;
    static uint8_t bytes[1 << 20];
    uint8_t *end = bytes + sizeof bytes;
    uint8_t *start = end;
    while (start - bytes > 16) {
        start = wrap(start, end, graph_in_attribute);
        start = wrap(start, end, attribute_in_node);
        start = wrap(start, end, node_in_graph);
    }
    start = wrap(start, end, graph_in_model);
    source = (heft_onnx_source){.bytes = start, .size = (size_t)(end - start)};
    assert_fails(heft_onnx_save(&source, path, &error), &error, HEFT_UNSUPPORTED, "nested");
}

#define IN_A_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_FOLDER(a_model_that_needs_nothing_keeps_every_byte),
        IN_A_FOLDER(external_data_goes_inline_if_it_fits),
        IN_A_FOLDER(supplied_tensors_of_every_kind_are_saved),
        IN_A_FOLDER(a_large_model_gets_a_data_file_and_may_be_saved_over_itself),
        IN_A_FOLDER(a_failure_leaves_the_old_file),
        IN_A_FOLDER(damaged_bytes_are_saved_or_refused),
        IN_A_FOLDER(endless_nesting_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
