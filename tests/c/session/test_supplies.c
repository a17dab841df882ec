/* Weights that the caller supplies. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers/arith.h"
#include "base/system/new_file.h"
#include "support/check.h"
#include "support/folder.h"
#include "support/supplies.h"

static const char path[] = SUPPLIES_FOLDER "/model.onnx";
static heft_error error;
static heft_model *model;
static heft_file model_file;
static heft_file data_file;
static float pair[] = {20, 21};
static heft_supplied_tensor absent;

static int read_files(void **state)
{
    (void)state;
    absent = supplied_pair("absent", pair);
    assert_ok(heft_file_read(path, &model_file, &error), &error);
    assert_ok(heft_file_read(SUPPLIES_FOLDER "/model.data", &data_file, &error), &error);
    return 0;
}

static int close_files(void **state)
{
    (void)state;
    heft_file_close(&model_file);
    heft_file_close(&data_file);
    return 0;
}

static heft_status open_path(heft_supplies supplies)
{
    return open_source((heft_model_source){path, .supplies = supplies}, NULL, NULL, &model, &error);
}

static heft_status open_bytes(heft_supplies supplies)
{
    const heft_model_source source = {NULL, model_file.bytes, model_file.size,
                                      .supplies = supplies};
    return open_source(source, NULL, NULL, &model, &error);
}

static heft_status open_with(heft_supplied_tensor tensor)
{
    const heft_supplied_tensor tensors[] = {absent, tensor};
    return open_path((heft_supplies){tensors, 2});
}

static void a_tensor_replaces_any_kind_of_initializer_and_is_copied(void **state)
{
    (void)state;
    const char *const names[][2] = {{"inner", "from_inner"},   {"outer", "from_outer"},
                                    {"absent", "from_absent"}, {"preset", "from_preset"},
                                    {"sparse", "from_sparse"}, {"nested", "from_branch"}};
    for (int i = 0; i < HEFT_COUNT(names); i++) {
        float given[] = {30, 31};
        assert_ok(open_with(supplied_pair(names[i][0], given)), &error);
        memset(given, 0, sizeof given);
        assert_weight_is(model, names[i][1], 30, 31);
        assert_weight_is(model, "from_constant", 9, 10);
        heft_model_close(model);
    }
}

static void strings_are_copied(void **state)
{
    (void)state;
    char word[] = "word";
    const char *words[] = {"", word};
    const heft_array array = heft_array_make(HEFT_STRING, 1, (int64_t[]){2}, (void *)words);
    assert_ok(open_with((heft_supplied_tensor){"words", array}), &error);
    word[0] = 'c';
    words[0] = NULL;
    const char *const *results = run_for_output(model, "from_words").data;
    assert_string_equal(results[0], "");
    assert_string_equal(results[1], "word");
    forget_outputs();
    heft_model_close(model);
    assert_fails(open_with((heft_supplied_tensor){"words", array}), &error, HEFT_BAD_ARGUMENT,
                 "all its elements");
}

static void a_tensor_must_be_as_declared_unless_the_model_lacks_its_name(void **state)
{
    (void)state;
    heft_supplied_tensor tensor = supplied_pair("inner", pair);
    tensor.array.type = HEFT_INT32;
    assert_fails(open_with(tensor), &error, HEFT_BAD_ARGUMENT,
                 "'inner' is int32 [2], but the model declares float [2]");
    assert_fails(open_with(supplied_pair("long", pair)), &error, HEFT_BAD_ARGUMENT,
                 "'long' is float [2], but the model declares float [300]");
    assert_ok(open_with(supplied_pair("unknown", pair)), &error);
    assert_has_its_external_data(model);
    heft_model_close(model);
}

static void files_stand_in_for_external_data_and_are_copied(void **state)
{
    (void)state;
    assert_fails(open_path((heft_supplies){0}), &error, HEFT_IO_ERROR, "absent.data");
    float given[] = {0, 0, 40, 41};
    heft_supplied_file files[] = {{"./absent.data", given, sizeof given},
                                  {"model.data", data_file.bytes, data_file.size}};
    assert_ok(open_bytes((heft_supplies){.files = files, .file_count = 2}), &error);
    memset(given, 0, sizeof given);
    assert_weight_is(model, "from_absent", 40, 41);
    assert_has_its_external_data(model);
    heft_model_close(model);
    files[0].size--;
    assert_fails(open_path((heft_supplies){.files = files, .file_count = 1}), &error,
                 HEFT_BAD_MODEL, "truncated");
}

static void bytes_are_copied_and_find_their_data_in_a_folder(void **state)
{
    (void)state;
    assert_fails(open_bytes((heft_supplies){&absent, 1}), &error, HEFT_BAD_ARGUMENT, "by its path");
    heft_file own;
    assert_ok(heft_file_read(path, &own, &error), &error);
    const heft_model_source source = {NULL, own.bytes, own.size, .copies_bytes = true,
                                      .supplies = {&absent, 1, .data_folder = SUPPLIES_FOLDER}};
    assert_ok(open_source(source, NULL, NULL, &model, &error), &error);
    memset((void *)own.bytes, 0, own.size);
    heft_file_close(&own);
    assert_weight_is(model, "from_inner", 1, 2);
    assert_has_its_external_data(model);
    heft_model_close(model);
}

static void data_may_not_lie_outside_the_folder(void **state)
{
    (void)state;
    const char *folder = folder_start();
    char link[PATH_MAX], target[PATH_MAX];
    snprintf(link, sizeof link, "%s/model.data", folder);
    assert_ok(heft_make_folders(link, &error), &error);
    assert_non_null(realpath(SUPPLIES_FOLDER "/model.data", target));
    assert_int_equal(symlink(target, link), 0);
    assert_fails(open_bytes((heft_supplies){&absent, 1, .data_folder = folder}), &error,
                 HEFT_BAD_MODEL, "outside the model's folder");
    folder_finish();
}

static heft_checksum checksum_with(const char *name, float first)
{
    assert_ok(open_with(supplied_pair(name, (float[]){first, 0})), &error);
    heft_checksum checksum = heft_model_checksum(&model->planner->files);
    heft_model_close(model);
    return checksum;
}

static void the_checksum_counts_what_was_supplied_and_for_which_name(void **state)
{
    (void)state;
    heft_checksum usual = checksum_with("preset", 1);
    assert_string_equal(checksum_with("preset", 1).text, usual.text);
    assert_string_not_equal(checksum_with("preset", 2).text, usual.text);
    assert_string_not_equal(checksum_with("nested", 1).text, usual.text);
    assert_string_not_equal(checksum_with("unknown", 1).text, usual.text);
}

static void write_plan(FILE *stream, const void *compiler)
{
    heft_compiler_write(compiler, stream);
}

static void compile_and_close(char plan[PATH_MAX])
{
    heft_compiler *compiler;
    heft_compiler_tally tally;
    snprintf(plan, PATH_MAX, "%s/model.plan", folder_start());
    assert_ok(heft_make_folders(plan, &error), &error);
    assert_ok(heft_compiler_create(model, &compiler, &error), &error);
    assert_ok(heft_compiler_collect(compiler, &error), &error);
    assert_ok(heft_compiler_finish(compiler, &tally, &error), &error);
    assert_ok(heft_write_file(plan, write_plan, compiler, &error), &error);
    heft_compiler_destroy(compiler);
    heft_model_close(model);
}

static void a_plan_file_serves_only_the_same_supplies(void **state)
{
    (void)state;
    char plan[PATH_MAX];
    const heft_supplied_tensor tensors[] = {absent, supplied_pair("nested", pair)};
    assert_ok(open_path((heft_supplies){tensors, 2}), &error);
    compile_and_close(plan);
    heft_model_source source = {path, .supplies = {tensors, 2}};
    assert_ok(open_source(source, "plan", plan, &model, &error), &error);
    heft_model_close(model);
    source.supplies.tensor_count = 1;
    assert_fails(open_source(source, "plan", plan, &model, &error), &error, HEFT_BAD_ARGUMENT,
                 "another model");
    folder_finish();
}

static void a_supplied_weight_is_dropped_once_it_is_packed(void **state)
{
    (void)state;
    assert_ok(open_product(1, NULL, NULL, &model, &error), &error);
    assert_true(product_is_right(model, 1, 4));
    const heft_byte_range copy = {(char *)model->onnx.files[1].bytes, PRODUCT_BYTES};
    const heft_original *original =
        heft_originals_find(heft_weights_originals(model->planner->weights), copy);
    assert_true(original && original->dropped);
    assert_true(product_is_right(model, 1, PRODUCT_SIDE));
    heft_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tensor_replaces_any_kind_of_initializer_and_is_copied),
        cmocka_unit_test(strings_are_copied),
        cmocka_unit_test(a_tensor_must_be_as_declared_unless_the_model_lacks_its_name),
        cmocka_unit_test(files_stand_in_for_external_data_and_are_copied),
        cmocka_unit_test(bytes_are_copied_and_find_their_data_in_a_folder),
        cmocka_unit_test(data_may_not_lie_outside_the_folder),
        cmocka_unit_test(the_checksum_counts_what_was_supplied_and_for_which_name),
        cmocka_unit_test(a_plan_file_serves_only_the_same_supplies),
        cmocka_unit_test(a_supplied_weight_is_dropped_once_it_is_packed),
    };
    return cmocka_run_group_tests(tests, read_files, close_files);
}
