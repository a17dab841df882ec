/* Values, their types, and memory. */
#include <stdlib.h>

#include "interface.h"

static void a_tensor_over_the_callers_memory_is_not_a_copy(void **state)
{
    (void)state;
    float numbers[6];
    OrtValue *value = lend(FLOAT, numbers, sizeof numbers, 2, 3);
    void *element;
    assert_ptr_equal(data_of(value), numbers);
    OK(TensorAt(value, (int64_t[]){1, 2}, 2, &element));
    assert_ptr_equal(element, &numbers[5]);
    FAILS(TensorAt(value, (int64_t[]){2, 0}, 2, &element), ORT_INVALID_ARGUMENT);

    OrtTensorTypeAndShapeInfo *info;
    int64_t dims[2];
    size_t count;
    int type;
    OK(GetTensorTypeAndShape(value, &info));
    ort->ReleaseValue(value);
    OK(GetTensorElementType(info, &type));
    OK(GetDimensions(info, dims, 2));
    OK(GetTensorShapeElementCount(info, &count));
    assert_true(type == FLOAT && dims[0] == 2 && dims[1] == 3 && count == 6);
    ort->ReleaseTensorTypeAndShapeInfo(info);
}

static void a_wrong_shape_or_a_short_buffer_is_refused(void **state)
{
    (void)state;
    float numbers[5];
    OrtValue *value;
    FAILS(CreateTensorWithDataAsOrtValue(host, numbers, sizeof numbers, &(int64_t){6}, 1, FLOAT,
                                         &value),
          ORT_INVALID_ARGUMENT);
    FAILS(CreateTensorAsOrtValue(allocator, &(int64_t){-1}, 1, FLOAT, &value), ANY_FAILURE);
    FAILS(CreateTensorAsOrtValue(allocator, (int64_t[]){INT64_MAX / 2, 4}, 2, FLOAT, &value),
          ANY_FAILURE);
}

static int live_allocations;

static void *count_allocation(OrtAllocator *self, size_t size)
{
    (void)self;
    live_allocations++;
    return malloc(size);
}

static void count_freeing(OrtAllocator *self, void *memory)
{
    (void)self;
    live_allocations--;
    free(memory);
}

static const OrtMemoryInfo *describe(const OrtAllocator *self)
{
    (void)self;
    return host;
}

static void a_callers_allocator_gives_and_gets_back_a_tensors_memory(void **state)
{
    (void)state;
    OrtAllocator own = {17, count_allocation, count_freeing, describe};
    OrtValue *made, *adopted;
    OK(CreateTensorAsOrtValue(&own, &(int64_t){4}, 1, FLOAT, &made));
    OK(CreateTensorWithDataAndDeleterAsOrtValue(&own, own.Alloc(&own, 16), 16, &(int64_t){4}, 1,
                                                FLOAT, &adopted));
    assert_int_equal(live_allocations, 2);
    ort->ReleaseValue(made);
    ort->ReleaseValue(adopted);
    assert_int_equal(live_allocations, 0);
}

static void memory_is_described_as_it_was_made(void **state)
{
    (void)state;
    OrtMemoryInfo *gpu;
    OrtMemoryInfoDeviceType device;
    const char *name;
    int id, order;
    OK(CreateMemoryInfo("Cuda", OrtDeviceAllocator, 3, OrtMemTypeDefault, &gpu));
    OK(MemoryInfoGetId(gpu, &id));
    OK(CompareMemoryInfo(gpu, host, &order));
    ort->MemoryInfoGetDeviceType(gpu, &device);
    assert_true(id == 3 && order != 0 && device == OrtMemoryInfoDeviceType_GPU);
    ort->ReleaseMemoryInfo(gpu);
    OK(MemoryInfoGetName(allocator->Info(allocator), &name));
    assert_string_equal(name, "Cpu");
}

static void strings_are_read_together_or_apart(void **state)
{
    (void)state;
    OrtValue *value = make_strings((const char *[]){"ab", "", "x"}, 3);
    char *buffer;
    OK(GetResizedStringTensorElementBuffer(value, 2, 3, &buffer));
    buffer[1] = 'y';
    buffer[2] = 'z';
    OK(FillStringTensorElement(value, "c", 1));
    FAILS(FillStringTensorElement(value, "d", 3), ORT_INVALID_ARGUMENT);
    assert_string_at(value, 2, "xyz");

    char content[7] = "";
    size_t length, offsets[3];
    OK(GetStringTensorDataLength(value, &length));
    FAILS(GetStringTensorContent(value, content, length - 1, offsets, 3), ORT_FAIL);
    OK(GetStringTensorContent(value, content, length, offsets, 3));
    assert_string_equal(content, "abcxyz");
    assert_true(offsets[0] == 0 && offsets[1] == 2 && offsets[2] == 3);
    ort->ReleaseValue(value);
}

static OrtValue *part_of(const OrtValue *value, int index)
{
    OrtValue *part;
    OK(GetValue(value, index, allocator, &part));
    return part;
}

static void check_containers(OrtValue *longer, OrtValue *scores)
{
    size_t count;
    ONNXType kind;
    OK(GetValueCount(longer, &count));
    assert_int_equal(count, 2);
    OrtValue *row = part_of(longer, 1);
    OrtValue *map = part_of(scores, 0);
    ort->ReleaseValue(longer);
    ort->ReleaseValue(scores);
    assert_floats(row, (float[]){0, 3}, 2);
    OK(GetValueType(map, &kind));
    assert_int_equal(kind, ONNX_TYPE_MAP);
    OrtValue *keys = part_of(map, 0);
    OrtValue *numbers = part_of(map, 1);
    assert_memory_equal(data_of(keys), ((int64_t[]){7, 8}), 2 * sizeof(int64_t));
    assert_floats(numbers, (float[]){0, 3}, 2);
    OrtValue *made[] = {row, map, keys, numbers};
    for (size_t i = 0; i < 4; i++)
        ort->ReleaseValue(made[i]);
}

static void sequences_maps_strings_and_nibbles_pass_through_a_model(void **state)
{
    (void)state;
    float number = 3;
    int64_t key = 6;
    uint8_t nibbles[] = {0xF1, 0x07}; /* 1, -1 and 7 */
    OrtValue *pair[] = {lend(INT64, &key, sizeof key, 1, -1),
                        lend(FLOAT, &number, sizeof number, 1, -1)};
    OrtValue *inputs[4] = {[2] = make_strings((const char *[]){"ab", "é"}, 2),
                           [3] = lend(INT4, nibbles, sizeof nibbles, 3, -1)};
    OK(CreateValue((const OrtValue **)&pair[1], 1, ONNX_TYPE_SEQUENCE, &inputs[0]));
    OK(CreateValue((const OrtValue **)pair, 2, ONNX_TYPE_MAP, &inputs[1]));
    OrtValue *mixed;
    FAILS(CreateValue((const OrtValue **)pair, 2, ONNX_TYPE_SEQUENCE, &mixed), ANY_FAILURE);
    ort->ReleaseValue(pair[0]);
    ort->ReleaseValue(pair[1]);

    OrtSession *session = open_model("kinds", NULL);
    OrtValue *outputs[4] = {NULL};
    OK(Run(session, NULL, (const char *[]){"parts", "table", "words", "levels"},
           (const OrtValue **)inputs, 4, (const char *[]){"longer", "scores", "doubled", "same"}, 4,
           outputs));
    ort->ReleaseSession(session);
    check_containers(outputs[0], outputs[1]);
    assert_string_at(outputs[2], 1, "éé");
    const uint8_t *negated = data_of(outputs[3]);
    assert_true(negated[0] == 0x1F && (negated[1] & 0xF) == 0x9);
    for (size_t i = 0; i < 4; i++) {
        ort->ReleaseValue(inputs[i]);
        ort->ReleaseValue(i >= 2 ? outputs[i] : NULL);
    }
}

static void a_sequence_of_maps_is_described_to_its_depth(void **state)
{
    (void)state;
    OrtSession *session = open_model("kinds", NULL);
    OrtTypeInfo *whole, *element, *number;
    const OrtSequenceTypeInfo *sequence;
    const OrtMapTypeInfo *map;
    const OrtTensorTypeAndShapeInfo *tensor;
    int key_type, number_type;
    OK(SessionGetOutputTypeInfo(session, 1, &whole));
    ort->ReleaseSession(session);
    OK(CastTypeInfoToTensorInfo(whole, &tensor));
    assert_null(tensor);
    OK(CastTypeInfoToSequenceTypeInfo(whole, &sequence));
    OK(GetSequenceElementType(sequence, &element));
    ort->ReleaseTypeInfo(whole);
    OK(CastTypeInfoToMapTypeInfo(element, &map));
    OK(GetMapKeyType(map, &key_type));
    OK(GetMapValueType(map, &number));
    OK(CastTypeInfoToTensorInfo(number, &tensor));
    OK(GetTensorElementType(tensor, &number_type));
    assert_true(key_type == INT64 && number_type == FLOAT);
    ort->ReleaseTypeInfo(element);
    ort->ReleaseTypeInfo(number);
}

int run_value_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tensor_over_the_callers_memory_is_not_a_copy),
        cmocka_unit_test(a_wrong_shape_or_a_short_buffer_is_refused),
        cmocka_unit_test(a_callers_allocator_gives_and_gets_back_a_tensors_memory),
        cmocka_unit_test(memory_is_described_as_it_was_made),
        cmocka_unit_test(strings_are_read_together_or_apart),
        cmocka_unit_test(sequences_maps_strings_and_nibbles_pass_through_a_model),
        cmocka_unit_test(a_sequence_of_maps_is_described_to_its_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
