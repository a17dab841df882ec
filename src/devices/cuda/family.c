#include "devices/cuda/family.h"

#include <unistd.h>

/* The second device node is the one through which WSL reaches every GPU. */
static bool is_present(void)
{
    return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

const heft_device_family heft_cuda_family = {
    .name = "cuda",
    .is_present = is_present,
    .list = heft_cuda_list,
};
