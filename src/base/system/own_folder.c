#include "base/system/own_folder.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

bool heft_find_own_folder(char folder[PATH_MAX])
{
    static const char anchor;
    Dl_info own, program;
    if (!dladdr(&anchor, &own))
        return false;
    /* For a program dladdr gives only argv[0], which need not be a path. */
    const void *headers = (const void *)getauxval(AT_PHDR); // NOLINT(performance-no-int-to-ptr)
    bool is_program = dladdr(headers, &program) && program.dli_fbase == own.dli_fbase;
    if (!realpath(is_program ? "/proc/self/exe" : own.dli_fname, folder))
        return false;
    *strrchr(folder, '/') = '\0';
    char *last = strrchr(folder, '/');
    if (last && strcmp(last + 1, HEFT_ORT_FOLDER) == 0)
        *last = '\0';
    return true;
}
