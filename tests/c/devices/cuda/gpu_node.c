/* Preloaded, this makes the machine seem to have NVIDIA's device node. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int access(const char *name, int type)
{
    return strcmp(name, "/dev/nvidiactl") == 0 ? 0 : faccessat(AT_FDCWD, name, type, 0);
}
