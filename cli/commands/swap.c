/* heft swap: becomes a program that was written for ONNX Runtime, with heft in its place. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ort/ort.h"
#include "support/cli.h"

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* As a shell would. NULL if there is none. */
static const char *find_program(heft_cli *cli, const char *name)
{
    if (strchr(name, '/'))
        return name;
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/usr/bin:/bin";; at++) {
        const int length = (int)strcspn(at, ":");
        const char *path = heft_cli_format(cli, "%.*s%s/%s", length, at, length ? "" : ".", name);
        if (is_program(path))
            return path;
        at += length;
        if (*at == '\0')
            return NULL;
    }
}

/* The program's sessions read heft's options from the environment. */
static void export_options(heft_cli *cli)
{
    for (int i = 0; heft_option_at(i); i++) {
        const char *value = heft_options_text(cli->options, i);
        if (value)
            setenv(heft_option_variable(heft_option_at(i)).text, value, true);
    }
}

static heft_status swap(heft_cli *cli)
{
    const char *name = cli->operands.items[0];
    const char *path = find_program(cli, name);
    if (!path)
        return heft_fail(cli->error, HEFT_IO_ERROR, "there is no program '%s' on the PATH", name);
    HEFT_TRY(heft_ort_prepare_swap(path, cli->error));
    export_options(cli);
    heft_words_add(cli, &cli->operands, NULL);
    execv(path, (char *const *)cli->operands.items);
    return heft_fail(cli->error, HEFT_IO_ERROR, "cannot start %s: %s", path, strerror(errno));
}

const heft_command heft_swap_command = {
    .name = "swap",
    .operands = "PROGRAM [ARGUMENT...]",
    .summary = "Run a program that uses ONNX Runtime's library, unedited, on heft.",
    .min_operands = 1,
    .max_operands = INT32_MAX,
    .starts_a_program = true,
    .run = swap,
};
