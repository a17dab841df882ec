#include "devices/opencl/nodes.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers/arith.h"

static bool has_render_node(void)
{
    static const char prefix[] = "renderD";
    DIR *folder = opendir("/dev/dri");
    if (!folder)
        return false;
    const struct dirent *entry = readdir(folder);
    while (entry && strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
        entry = readdir(folder);
    bool found = entry != NULL;
    closedir(folder);
    return found;
}

bool heft_opencl_is_present(void)
{
    /* AMD's, NVIDIA's, Arm's, Qualcomm's, and any GPU under WSL. */
    static const char *const nodes[] = {"/dev/kfd", "/dev/nvidiactl", "/dev/mali0", "/dev/kgsl-3d0",
                                        "/dev/dxg"};
    for (int i = 0; i < HEFT_COUNT(nodes); i++)
        if (access(nodes[i], F_OK) == 0)
            return true;
    return has_render_node();
}
