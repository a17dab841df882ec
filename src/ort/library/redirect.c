/* An auditor for glibc's dynamic loader; see rtld-audit(7). It is asked about each library that a
 * program seeks, and answers with heft's for any libonnxruntime. Unlike a search path or a preload,
 * that also covers a program's own RPATH, a wheel's renamed copy, and dlopen of a full path. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "base/escape.h"
#include "heft/heft.h"
#include "ort/swap/elf_file.h"

static char library[PATH_MAX]; /* heft's, which lies beside this */
static bool is_loaded;

/* As libonnxruntime.so.1, or libonnxruntime-4a2b9c1d.so in a repaired wheel. */
static bool is_onnxruntime(const char *path)
{
    static const char stem[] = "libonnxruntime";
    const size_t hash_length = 8;
    const char *name = basename(path);
    if (strncmp(name, stem, strlen(stem)) != 0)
        return false;
    name += strlen(stem);
    if (name[0] == '-' && strspn(name + 1, "0123456789abcdef") == hash_length)
        name += 1 + hash_length;
    return strncmp(name, ".so", strlen(".so")) == 0;
}

HEFT_API unsigned int la_version(unsigned int version)
{
    Dl_info own;
    if (!dladdr(library, &own))
        return 0;
    const int folder = (int)(basename(own.dli_fname) - own.dli_fname);
    snprintf(library, sizeof library, "%.*slibonnxruntime.so.1", folder, own.dli_fname);
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* The loader forgets a name that is replaced at once with that of a library which it has already,
 * and then cannot check the versions of symbols. So a later name is replaced during the search. */
HEFT_API char *la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag)
{
    (void)cookie;
    const bool waits = is_loaded && flag == LA_SER_ORIG && !strchr(name, '/');
    return is_onnxruntime(name) && !waits ? library : (char *)name;
}

HEFT_API unsigned int la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    (void)lmid;
    (void)cookie;
    const char *path = map->l_name[0] ? map->l_name : "/proc/self/exe";
    if (strcmp(path, library) == 0) {
        is_loaded = true;
    } else if (heft_read_elf_facts(path).holds_onnxruntime) {
        char shown[PATH_MAX];
        heft_escape(shown, sizeof shown, map->l_name[0] ? path : "a program that was started");
        fprintf(stderr, "heft: warning: %s has ONNX Runtime built in, and will not run on heft\n",
                shown);
    }
    return 0;
}
