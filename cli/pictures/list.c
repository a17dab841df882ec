/* Which pictures a command was given. */
#include <string.h>

#include "pictures/pictures.h"
#include "pipeline/control.h"
#include "support/files.h"

const heft_flag heft_picture_flags[] = {
    {"preprocess", "STEPS|FILE",
     "for pictures: steps, as in 'resize(256), center_crop(224), rescale'; or a file: "
     "preprocessor_config.json, timm's config.json, or a saved pipeline"},
    {"batch", "N", "for pictures: how many the model takes at once"},
    {"files-from", "FILE", "a list of pictures and folders, one a line; - is standard input"},
    {NULL},
};

bool heft_has_pictures(const heft_cli *cli)
{
    return cli->operands.count > 1 || heft_flag_value(cli, "files-from");
}

static heft_status refuse_flag(const heft_cli *cli, const char *name)
{
    if (!heft_flag_value(cli, name))
        return HEFT_OK;
    return heft_fail(cli->error, HEFT_BAD_ARGUMENT, "--%s is for pictures, and none was given",
                     name);
}

heft_status heft_refuse_picture_flags(const heft_cli *cli, const char *const *others)
{
    for (const heft_flag *flag = heft_picture_flags; flag->name; flag++)
        HEFT_TRY(refuse_flag(cli, flag->name));
    for (; *others; others++)
        HEFT_TRY(refuse_flag(cli, *others));
    return HEFT_OK;
}

static bool is_blank(const char *line)
{
    return strspn(line, " \t") == strlen(line);
}

/* No path holds a NUL, so a list with any is from `find -print0` or the like. */
static heft_status read_list(heft_cli *cli, const char *path, heft_words *paths)
{
    char *text;
    size_t size;
    HEFT_TRY(heft_read_text(cli, strcmp(path, "-") == 0 ? "/dev/stdin" : path, &text, &size));
    heft_words entries = {0};
    if (strlen(text) == size)
        entries = heft_split_lines(cli, text);
    else
        for (const char *at = text; at < text + size; at += strlen(at) + 1)
            heft_words_add(cli, &entries, at);

    int before = paths->count;
    for (int i = 0; i < entries.count; i++)
        if (!is_blank(entries.items[i]))
            heft_words_add(cli, paths, entries.items[i]);
    if (paths->count == before)
        return heft_fail(cli->error, HEFT_BAD_INPUT, "--files-from: '%s' lists nothing", path);
    return HEFT_OK;
}

heft_status heft_pictures_list(heft_cli *cli, heft_words *files)
{
    heft_words paths = {0};
    for (int i = 1; i < cli->operands.count; i++)
        heft_words_add(cli, &paths, cli->operands.items[i]);
    heft_words lists = heft_flag_values(cli, "files-from");
    for (int i = 0; i < lists.count; i++)
        HEFT_TRY(read_list(cli, lists.items[i], &paths));

    *files = (heft_words){0};
    for (int i = 0; i < paths.count; i++) {
        heft_array found;
        HEFT_TRY(heft_list_files((const char *const[]){paths.items[i], NULL}, &cli->arena, &found,
                                 cli->error));
        for (int64_t k = 0; k < found.dims[0]; k++)
            heft_words_add(cli, files, ((const char *const *)found.data)[k]);
        if (found.dims[0] > 0)
            continue;
        heft_error_set(cli->error, HEFT_BAD_INPUT,
                       "the folder '%s' holds no pictures; expected .jpg or .png files",
                       paths.items[i]);
        if (files->count == 0 && i == paths.count - 1)
            return HEFT_BAD_INPUT;
        heft_cli_note("warning: %s", cli->error->message);
    }
    return HEFT_OK;
}
