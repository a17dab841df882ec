/* Opening sessions, their options, and what they say of their models. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "interface.h"

/* Runs the model "scaled" on one row of ones, and releases the session. */
static void assert_gives(OrtSession *session, float first, float second)
{
    float ones[] = {1, 1};
    OrtValue *x = lend(FLOAT, ones, sizeof ones, 1, 2);
    OrtValue *y = NULL;
    OK(Run(session, NULL, (const char *[]){"x"}, (const OrtValue **)&x, 1, (const char *[]){"y"}, 1,
           &y));
    ort->ReleaseSession(session);
    assert_floats(y, (float[]){first, second}, 2);
    ort->ReleaseValue(x);
    ort->ReleaseValue(y);
}

static int64_t first_input_rows(const OrtSession *session, const char *expected_name)
{
    OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *tensor;
    const char *names[2];
    int64_t dims[2];
    OK(SessionGetInputTypeInfo(session, 0, &type));
    OK(CastTypeInfoToTensorInfo(type, &tensor));
    OK(GetDimensions(tensor, dims, 2));
    OK(GetSymbolicDimensions(tensor, names, 2));
    if (expected_name)
        assert_string_equal(names[0], expected_name);
    assert_string_equal(names[1], "");
    ort->ReleaseTypeInfo(type);
    return dims[0];
}

static void a_session_lists_its_ports_with_defaults_apart(void **state)
{
    (void)state;
    OrtSession *session = open_model("scaled", NULL);
    size_t inputs, defaults, outputs;
    char *name;
    OK(SessionGetInputCount(session, &inputs));
    OK(SessionGetOverridableInitializerCount(session, &defaults));
    OK(SessionGetOutputCount(session, &outputs));
    assert_true(inputs == 1 && defaults == 1 && outputs == 2);
    OK(SessionGetOverridableInitializerName(session, 0, allocator, &name));
    assert_given(name, "gain");
    OK(SessionGetOutputName(session, 1, allocator, &name));
    assert_given(name, "negated");
    FAILS(SessionGetInputName(session, 1, allocator, &name), ANY_FAILURE);
    assert_int_equal(first_input_rows(session, "rows"), -1);
    ort->ReleaseSession(session);
}

static void metadata_outlives_its_session(void **state)
{
    (void)state;
    OrtSession *session = open_model("scaled", NULL);
    OrtModelMetadata *metadata;
    OK(SessionGetModelMetadata(session, &metadata));
    ort->ReleaseSession(session);
    char *text, **keys;
    int64_t version, count;
    OK(ModelMetadataGetProducerName(metadata, allocator, &text));
    assert_given(text, "maker");
    OK(ModelMetadataGetGraphName(metadata, allocator, &text));
    assert_given(text, "scaled");
    OK(ModelMetadataGetDomain(metadata, allocator, &text));
    assert_given(text, "somewhere");
    OK(ModelMetadataGetDescription(metadata, allocator, &text));
    assert_given(text, "of the model");
    OK(ModelMetadataLookupCustomMetadataMap(metadata, allocator, "rate", &text));
    assert_given(text, "16000");
    OK(ModelMetadataLookupCustomMetadataMap(metadata, allocator, "absent", &text));
    assert_null(text);
    OK(ModelMetadataGetVersion(metadata, &version));
    OK(ModelMetadataGetCustomMetadataMapKeys(metadata, allocator, &keys, &count));
    assert_true(version == 7 && count == 1);
    assert_given(keys[0], "rate");
    OK(AllocatorFree(allocator, (void *)keys));
    ort->ReleaseModelMetadata(metadata);
}

static void bytes_may_be_freed_once_a_session_is_open(void **state)
{
    (void)state;
    const size_t room = 4096;
    char *bytes = malloc(room);
    FILE *file = fopen("tests/data/ort/scaled.onnx", "rb");
    const size_t size = fread(bytes, 1, room, file);
    fclose(file);
    OrtSession *session, *damaged;
    OK(CreateSessionFromArray(env, bytes, size, NULL, &session));
    memset(bytes, 0xFF, size);
    FAILS(CreateSessionFromArray(env, bytes, size, NULL, &damaged), ORT_INVALID_PROTOBUF);
    free(bytes);
    assert_gives(session, 12, 22);
    FAILS(CreateSession(env, "tests/data/ort/absent.onnx", NULL, &damaged), ORT_NO_SUCHFILE);
}

static void a_clone_keeps_entries_dimensions_and_initializers(void **state)
{
    (void)state;
    float shift[] = {100, 200};
    OrtValue *value = lend(FLOAT, shift, sizeof shift, 2, -1);
    OrtSessionOptions *options, *clone;
    OK(CreateSessionOptions(&options));
    OK(SetIntraOpNumThreads(options, 1));
    OK(SetSessionExecutionMode(options, 0));
    OK(DisableMemPattern(options));
    OK(AddSessionConfigEntry(options, "mine", "value"));
    OK(AddFreeDimensionOverrideByName(options, "rows", 1));
    OK(AddInitializer(options, "shift", value));
    FAILS(AddInitializer(options, "shift", value), ORT_INVALID_ARGUMENT);
    FAILS(SetSessionGraphOptimizationLevel(options, 50), ORT_INVALID_ARGUMENT);
    OK(CloneSessionOptions(options, &clone));
    ort->ReleaseSessionOptions(options);

    char text[6];
    size_t size = 5;
    FAILS(GetSessionConfigEntry(clone, "mine", text, &size), ORT_INVALID_ARGUMENT);
    OK(GetSessionConfigEntry(clone, "mine", text, &size));
    assert_string_equal(text, "value");
    OrtSession *session = open_model("scaled", clone);
    ort->ReleaseSessionOptions(clone);
    assert_int_equal(first_input_rows(session, NULL), 1);
    assert_gives(session, 102, 202);
    ort->ReleaseValue(value);
}

static void an_optimised_file_and_a_profile_are_written(void **state)
{
    (void)state;
    char folder[] = "/tmp/ort-XXXXXX", path[64], prefix[64], *profile;
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/saved.onnx", folder);
    snprintf(prefix, sizeof prefix, "%s/profile", folder);
    OrtSessionOptions *options;
    OK(CreateSessionOptions(&options));
    OK(SetOptimizedModelFilePath(options, path));
    OK(EnableProfiling(options, prefix));
    OrtSession *session = open_model("scaled", options);
    ort->ReleaseSessionOptions(options);
    OK(SessionEndProfiling(session, allocator, &profile));
    assert_gives(session, 12, 22);
    assert_memory_equal(profile, prefix, strlen(prefix));
    assert_int_equal(unlink(profile), 0);
    OK(AllocatorFree(allocator, profile));

    OK(CreateSession(env, path, NULL, &session));
    assert_gives(session, 12, 22);
    assert_true(unlink(path) == 0 && rmdir(folder) == 0);
}

int run_session_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_session_lists_its_ports_with_defaults_apart),
        cmocka_unit_test(metadata_outlives_its_session),
        cmocka_unit_test(bytes_may_be_freed_once_a_session_is_open),
        cmocka_unit_test(a_clone_keeps_entries_dimensions_and_initializers),
        cmocka_unit_test(an_optimised_file_and_a_profile_are_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
