/* Callers' tensors on a device, on the model that tests/data/api/make.py calls `numbers`. */
#include "session/context.h"
#include "session/device_tensors.h"
#include "support/check.h"
#include "support/gpu.h"

enum {
    CAPACITY = 16
};

static heft_model *model;
static heft_context *context;
static heft_error error;
static heft_device_buffer buffers[2];

static const int64_t two_by_two[] = {2, 2};
static int64_t reversed[] = {1, 0};

static void set_input(const char *name, heft_tensor tensor)
{
    assert_ok(heft_context_set_input(context, name, &tensor, &error), &error);
}

static void set_output(const char *name, heft_tensor tensor)
{
    assert_ok(heft_context_set_output(context, name, &tensor, &error), &error);
}

/* Outputs go to the GPU, whichever device computes them. Each buffer counts from 1. */
static int start(const char *devices)
{
    const heft_device *gpu = test_gpu();
    heft_options *options;
    assert_ok(heft_options_create(&options, &error), &error);
    assert_ok(heft_options_set(options, "devices", devices, &error), &error);
    assert_ok(heft_options_set(options, "output_device", gpu->name, &error), &error);
    assert_ok(heft_model_open("tests/data/api/numbers.onnx", options, &model, &error), &error);
    heft_options_destroy(options);
    assert_ok(heft_context_create(model, &context, &error), &error);
    set_input("order",
              (heft_tensor){.data = reversed, .type = HEFT_INT64, .rank = 1, .shape = two_by_two});

    float values[CAPACITY];
    for (int i = 0; i < CAPACITY; i++)
        values[i] = (float)(i + 1);
    for (int i = 0; i < HEFT_COUNT(buffers); i++) {
        buffers[i].device = gpu;
        assert_ok(heft_device_buffer_reserve(&buffers[i], sizeof values, &error), &error);
        assert_ok(heft_device_transfer(gpu, HEFT_TO_DEVICE, buffers[i].data, values, sizeof values,
                                       &error),
                  &error);
    }
    return 0;
}

static int compute_on_the_gpu(void **state)
{
    (void)state;
    return start(test_gpu()->name);
}

static int compute_on_the_cpu(void **state)
{
    (void)state;
    return start("cpu");
}

static int stop(void **state)
{
    (void)state;
    heft_context_destroy(context);
    heft_model_close(model);
    for (int i = 0; i < HEFT_COUNT(buffers); i++)
        heft_device_buffer_release(&buffers[i]);
    return 0;
}

/* Four floats of a buffer, as DLPack describes them. */
static heft_tensor square_in(const heft_device_buffer *buffer, int first)
{
    heft_tensor tensor = {.type = HEFT_FLOAT32, .rank = 2, .shape = two_by_two};
    heft_locate(&(heft_array){.data = buffer->data, .device = buffer->device}, &tensor);
    tensor.byte_offset += (size_t)first * sizeof(float);
    return tensor;
}

static heft_tensor square_on_host(float *data)
{
    return (heft_tensor){.data = data, .type = HEFT_FLOAT32, .rank = 2, .shape = two_by_two};
}

static void run(void)
{
    assert_ok(heft_context_run(context, &error), &error);
}

static heft_tensor output(const char *name)
{
    heft_tensor tensor;
    assert_ok(heft_context_output(context, name, &tensor, &error), &error);
    return tensor;
}

static void assert_holds(heft_tensor tensor, const float expected[4])
{
    const heft_device *gpu = test_gpu();
    assert_int_equal(tensor.device.type, gpu->kind);
    assert_int_equal(tensor.device.id, gpu->index);

    float actual[4];
    void *memory = tensor.data;
    if (gpu->driver->adopt)
        assert_ok(gpu->driver->adopt(gpu, tensor.data, tensor.byte_offset + sizeof actual, &memory,
                                     &error),
                  &error);
    const char *from = (char *)memory + tensor.byte_offset;
    assert_ok(heft_device_transfer(gpu, HEFT_TO_HOST, actual, from, sizeof actual, &error), &error);
    if (gpu->driver->disown)
        gpu->driver->disown(gpu, memory);
    for (int i = 0; i < HEFT_COUNT(actual); i++)
        assert_float_equal(actual[i], expected[i], 0);
}

static void an_input_may_start_anywhere_in_a_buffer(void **state)
{
    (void)state;
    for (int first = 0; first < 6; first++) {
        float a = (float)first;
        set_input("state", square_in(&buffers[0], first));
        run();
        assert_holds(output("next"), (float[]){2 * a + 6, 2 * a + 8, 2 * a + 2, 2 * a + 4});
        assert_holds(output("negated"), (float[]){-a - 1, -a - 2, -a - 3, -a - 4});
        assert_holds(output("same"), (float[]){a + 1, a + 2, a + 3, a + 4});
        assert_holds(output("swapped"), (float[]){a + 2, a + 1, a + 4, a + 3});
    }
}

static void an_input_may_have_strides(void **state)
{
    (void)state;
    heft_tensor view = square_in(&buffers[0], 5);
    view.strides = (int64_t[]){-4, 2};
    set_input("state", view);
    run();
    assert_holds(output("negated"), (float[]){-6, -8, -2, -4});
}

static void an_output_goes_in_the_callers_buffer_and_no_further(void **state)
{
    (void)state;
    float on_host[4] = {0};
    set_input("state", square_on_host((float[]){1, 2, 3, 4}));
    set_output("negated", square_in(&buffers[1], 5));
    set_output("swapped", square_on_host(on_host));
    run();
    assert_ptr_equal(output("negated").data, square_in(&buffers[1], 5).data);
    assert_holds(output("negated"), (float[]){-1, -2, -3, -4});
    assert_holds(square_in(&buffers[1], 1), (float[]){2, 3, 4, 5});
    assert_holds(square_in(&buffers[1], 9), (float[]){10, 11, 12, 13});
    assert_ptr_equal(output("swapped").data, on_host);
    assert_memory_equal(on_host, ((float[]){2, 1, 4, 3}), sizeof on_host);
}

static void a_state_may_be_updated_in_place(void **state)
{
    (void)state;
    set_input("state", square_in(&buffers[0], 0));
    set_output("next", square_in(&buffers[0], 0));
    run();
    assert_holds(square_in(&buffers[0], 0), (float[]){6, 8, 2, 4});
    assert_holds(output("negated"), (float[]){-1, -2, -3, -4});
    assert_holds(output("same"), (float[]){1, 2, 3, 4});
    run();
    assert_holds(square_in(&buffers[0], 0), (float[]){4, 8, 12, 16});
}

static void an_output_may_partly_overlap_an_input(void **state)
{
    (void)state;
    set_input("state", square_in(&buffers[0], 0));
    set_output("same", square_in(&buffers[0], 2));
    run();
    assert_holds(square_in(&buffers[0], 2), (float[]){1, 2, 3, 4});
    assert_holds(output("swapped"), (float[]){2, 1, 4, 3});
}

static void an_output_may_be_fed_back(void **state)
{
    (void)state;
    set_input("state", square_in(&buffers[0], 0));
    for (int turn = 0; turn < 4; turn++) {
        run();
        set_input("state", output("next"));
    }
    assert_holds(output("next"), (float[]){16, 32, 48, 64});
    assert_holds(output("negated"), (float[]){-24, -32, -8, -16});
    assert_holds(output("same"), (float[]){24, 32, 8, 16});
}

static void an_output_may_be_taken(void **state)
{
    (void)state;
    set_input("state", square_in(&buffers[0], 0));
    run();
    heft_tensor *taken;
    assert_ok(heft_context_take_output(context, "next", &taken, &error), &error);
    set_input("state", square_in(&buffers[0], 4));
    run();
    assert_holds(*taken, (float[]){6, 8, 2, 4});
    heft_tensor_release(taken);
}

static void a_failed_run_leaves_a_state_as_it_was(void **state)
{
    (void)state;
    int64_t order[] = {0, 2};
    set_input("order",
              (heft_tensor){.data = order, .type = HEFT_INT64, .rank = 1, .shape = two_by_two});
    set_input("state", square_in(&buffers[0], 0));
    set_output("next", square_in(&buffers[0], 0));
    assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_INPUT, "Gather");
    assert_holds(square_in(&buffers[0], 0), (float[]){1, 2, 3, 4});
    order[1] = 0;
    run();
    assert_holds(square_in(&buffers[0], 0), (float[]){2, 4, 2, 4});
}

static void a_tensor_that_is_not_there_is_refused(void **state)
{
    (void)state;
    heft_tensor tensor = square_in(&buffers[0], 0);
    tensor.device.id = 99;
    assert_fails(heft_context_set_input(context, "state", &tensor, &error), &error,
                 HEFT_DEVICE_ERROR, ":99; choose from");
    tensor.device.type = 10;
    assert_fails(heft_context_set_output(context, "next", &tensor, &error), &error, HEFT_BAD_INPUT,
                 "expected the host, CUDA or OpenCL");
    tensor = square_in(&buffers[0], CAPACITY - 3);
    if (test_gpu()->kind == HEFT_OPENCL)
        assert_fails(heft_context_set_input(context, "state", &tensor, &error), &error,
                     HEFT_BAD_INPUT, "are needed");
}

static int run_with(const char *name, CMFixtureFunction setup)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_input_may_start_anywhere_in_a_buffer, setup, stop),
        cmocka_unit_test_setup_teardown(an_input_may_have_strides, setup, stop),
        cmocka_unit_test_setup_teardown(an_output_goes_in_the_callers_buffer_and_no_further, setup,
                                        stop),
        cmocka_unit_test_setup_teardown(a_state_may_be_updated_in_place, setup, stop),
        cmocka_unit_test_setup_teardown(an_output_may_partly_overlap_an_input, setup, stop),
        cmocka_unit_test_setup_teardown(an_output_may_be_taken, setup, stop),
        cmocka_unit_test_setup_teardown(an_output_may_be_fed_back, setup, stop),
        cmocka_unit_test_setup_teardown(a_failed_run_leaves_a_state_as_it_was, setup, stop),
        cmocka_unit_test_setup_teardown(a_tensor_that_is_not_there_is_refused, setup, stop),
    };
    return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}

int main(void)
{
    return run_with("on the GPU", compute_on_the_gpu) + run_with("on the CPU", compute_on_the_cpu);
}
