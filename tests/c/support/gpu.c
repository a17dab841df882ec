#include "support/gpu.h"

#include <stdlib.h>

#include "devices/registry.h"
#include "engines/gpu/engine.h"

const heft_device *test_gpu(void)
{
    const char *name = getenv("HEFT_TEST_DEVICE");
    heft_device_list list = {0};
    heft_error error;
    assert_ok(heft_devices_add_named(heft_device_families, name ? name : "opencl", &list, &error),
              &error);
    return list.items[0];
}

void gpu_case_start(kernel_case *test, const char *operator_name, uint64_t *random)
{
    static kernel_target gpu = {&heft_gpu_engine};
    gpu.device = test_gpu();
    case_start(test, operator_name, random);
    test->target = &gpu;
    test->device = gpu.device;
}
