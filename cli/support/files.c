#include "support/files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/system/file.h"
#include "base/utf8.h"

/* Leaves room in a file's name for a number and the suffix. */
enum {
    LONGEST_STEM = 200
};

heft_status heft_refuse_file(const heft_cli *cli, const char *action, const char *path)
{
    return heft_fail(cli->error, HEFT_IO_ERROR, "cannot %s '%s': %s", action, path,
                     strerror(errno));
}

const char *heft_file_stem(heft_cli *cli, const char *name)
{
    char stem[LONGEST_STEM + 4] = "_"; /* with room for a character too many */
    size_t length = 0;
    while (*name) {
        uint32_t code = heft_utf8_read(&name);
        bool unsafe =
            code == '/' || code == '\\' || heft_is_control(code) || (length == 0 && code == '.');
        size_t longer = (size_t)(heft_utf8_write(stem + length, unsafe ? '_' : code) - stem);
        if (longer > LONGEST_STEM)
            break;
        length = longer;
    }
    return heft_cli_format(cli, "%.*s", (int)(length ? length : 1), stem);
}

const char *heft_npy_name(heft_cli *cli, heft_table *taken, const char *name)
{
    /* Each file has the last number that was added to its name. */
    const char *stem = heft_file_stem(cli, name);
    char *file = heft_cli_format(cli, "%s.npy", stem);
    int *last = heft_table_get_name(taken, file);
    while (last && heft_table_get_name(taken, file))
        file = heft_cli_format(cli, "%s-%d.npy", stem, ++*last);
    int *number = heft_cli_alloc(cli, 1, sizeof *number);
    *number = 1;
    if (!heft_table_put_name(taken, file, number))
        heft_cli_need(NULL);
    return file;
}

const char *heft_path_in(heft_cli *cli, const char *folder, const char *name)
{
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    return heft_cli_format(cli, "%s%s%s", folder, separator, name);
}

const char *heft_file_beside_model(heft_cli *cli, const char *name)
{
    const char *model = cli->operands.items[0];
    const char *slash = strrchr(model, '/');
    const char *path =
        heft_cli_format(cli, "%.*s%s", slash ? (int)(slash - model) + 1 : 0, model, name);
    return access(path, F_OK) == 0 ? path : NULL;
}

heft_status heft_make_output_folder(heft_cli *cli, const char *folder)
{
    if (!folder[0])
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT, "--output is empty; expected a folder");
    return heft_make_folders(heft_cli_format(cli, "%s/", folder), cli->error);
}

heft_status heft_read_text(heft_cli *cli, const char *path, char **text, size_t *size)
{
    heft_file file;
    HEFT_TRY(heft_file_read(path, &file, cli->error));
    const char *start = (const char *)file.bytes;
    *size = file.size;
    heft_status status = heft_utf8_skip_mark(&start, size, cli->error);
    *text = heft_cli_need(heft_arena_string(&cli->arena, start, *size));
    heft_file_close(&file);
    return status == HEFT_OK ? status : heft_within(cli->error, status, "%s", path);
}

heft_words heft_split_lines(heft_cli *cli, char *text)
{
    size_t length = strlen(text);
    while (length > 0 && strchr("\r\n", text[length - 1]))
        text[--length] = '\0';
    heft_words lines = {0};
    while (*text) {
        char *end = text + strcspn(text, "\r\n");
        size_t returns = strspn(end, "\r"); /* text mode on Windows may have doubled them */
        size_t ending = end[returns] == '\n' ? returns + 1 : returns > 0;
        heft_words_add(cli, &lines, text);
        *end = '\0';
        text = end + ending;
    }
    return lines;
}

void heft_make_way_for(const char *path)
{
    if (path && heft_named_descriptor(path) == STDOUT_FILENO)
        stdout = stderr;
}
