/* The `heft` that a wheel puts on the PATH. The real command lies in the package, where it finds
 * its libraries and modules. This hands over to it without starting Python. */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "heft/heft.h"

/* From the folder above this program's: in an environment, a home or a system, or under pip's
 * --target. The version tells apart the copies of several Pythons that share a prefix. */
static const char metadata[] = "/{{lib,lib64}/python*/{site,dist}-packages/,lib/python/,}"
                               "heft_runtime-" HEFT_VERSION ".dist-info";

static void remove_last_name(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
}

static bool find_command(const char *prefix, char command[PATH_MAX])
{
    char pattern[PATH_MAX + PATH_MAX + sizeof metadata];
    size_t length = 0;
    for (; *prefix; prefix++) {
        if (strchr("*?[{}\\", *prefix))
            pattern[length++] = '\\';
        pattern[length++] = *prefix;
    }
    memcpy(pattern + length, metadata, sizeof metadata);

    glob_t matches = {0};
    bool found = glob(pattern, GLOB_BRACE, NULL, &matches) == 0;
    if (found) {
        remove_last_name(matches.gl_pathv[0]);
        snprintf(command, PATH_MAX, "%s/heft/heft", matches.gl_pathv[0]);
    }
    globfree(&matches);
    return found;
}

int main(int argc, char **argv)
{
    char prefix[PATH_MAX], command[PATH_MAX];
    /* Unlike /proc/self/exe, this is there in a bare chroot. */
    const char *own = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    if (argc < 1 || !own || !realpath(own, prefix)) {
        fputs("heft: cannot tell where it is installed\n", stderr);
        return EXIT_FAILURE;
    }
    remove_last_name(prefix);
    remove_last_name(prefix);
    if (!find_command(prefix, command)) {
        fprintf(stderr,
                "heft: heft-runtime " HEFT_VERSION " is not installed under %s/. Link to this "
                "program instead of copying it, or run heft/heft in Python's site-packages\n",
                prefix);
        return EXIT_FAILURE;
    }
    /* Without /proc, the dynamic loader has only this to find the bundled libraries by. */
    char folder[PATH_MAX];
    memcpy(folder, command, strlen(command) + 1);
    remove_last_name(folder);
    setenv("LD_ORIGIN_PATH", folder, 1);

    argv[0] = command; /* by which it finds NVIDIA's wheels */
    execv(command, argv);
    fprintf(stderr, "heft: cannot run %s: %s\n", command, strerror(errno));
    return EXIT_FAILURE;
}
