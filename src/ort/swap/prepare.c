/* Readies the environment for library/redirect.c. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/system/own_folder.h"
#include "ort/ort.h"
#include "ort/swap/elf_file.h"

/* NULL if there is none. */
static const char *obstacle_in(const char *program)
{
    const heft_elf_facts facts = heft_read_elf_facts(program);
    struct stat status;
    if (facts.holds_onnxruntime)
        return "it has ONNX Runtime built in";
    if (facts.is_foreign)
        return "it is for another processor, or for a C library other than glibc";
    if (facts.is_elf && !facts.has_loader)
        return "it is statically linked";
    if (stat(program, &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)))
        return "it changes its user or group, so the loader ignores the environment";
    if (getuid() != 0 && getxattr(program, "security.capability", NULL, 0) > 0)
        return "it gains capabilities, so the loader ignores the environment";
    return NULL;
}

static heft_status find_auditor(char *path, size_t room, heft_error *error)
{
    char folder[PATH_MAX];
    if (!heft_find_own_folder(folder))
        return heft_fail(error, HEFT_IO_ERROR, "heft cannot tell where it is installed");
    snprintf(path, room, "%s/" HEFT_ORT_FOLDER "/heft-swap.so", folder);
    if (access(path, R_OK) != 0)
        return heft_fail(error, HEFT_IO_ERROR, "'%s' is missing; install heft again", path);
    if (strchr(path, ':'))
        return heft_fail(error, HEFT_UNSUPPORTED,
                         "the loader cannot be given '%s', which has a colon", path);
    return HEFT_OK;
}

heft_status heft_ort_prepare_swap(const char *program, heft_error *error)
{
    const char *obstacle = obstacle_in(program);
    if (obstacle)
        return heft_fail(error, HEFT_UNSUPPORTED, "heft cannot take ONNX Runtime's place in %s: %s",
                         program, obstacle);
    char auditor[2 * PATH_MAX];
    HEFT_TRY(find_auditor(auditor, sizeof auditor, error));
    const char *others = getenv("LD_AUDIT");
    if (others && strstr(others, auditor))
        return HEFT_OK;
    char *list;
    if (asprintf(&list, "%s%s%s", auditor, others ? ":" : "", others ? others : "") < 0)
        return heft_out_of_memory(error);
    const bool is_set = setenv("LD_AUDIT", list, true) == 0;
    free(list);
    return is_set ? HEFT_OK : heft_out_of_memory(error);
}
