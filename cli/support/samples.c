/* Each sample comes down to other values for --dim and --input, which inputs.c then reads. */
#include "support/samples.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers/text.h"
#include "support/files.h"
#include "support/report.h"

const heft_flag heft_sample_flags[] = {
    {"samples", "FOLDER", "sets of inputs: a subfolder for each, or for one input a file for each"},
    {"dim", "NAME=SIZE", "the size of a named free dimension, or a range such as 8..256"},
    {"shape", "INPUT=SHAPE", "the whole shape of an input, as in image=1x3x224x224"},
    {NULL},
};

/* Several ranges multiply. */
enum {
    MOST_COMBINATIONS = 256
};

static heft_status name_failure(const heft_cli *cli, const char *name, heft_status status)
{
    return status != HEFT_OK && name ? heft_within(cli->error, status, "sample '%s'", name)
                                     : status;
}

static heft_status fill_sample(heft_cli *cli, heft_words dims, heft_words files,
                               heft_inputs *inputs)
{
    HEFT_TRY(heft_inputs_read_words(cli, dims, files, inputs));
    for (int i = 0; heft_flag_value(cli, "samples") && i < inputs->count; i++) {
        const heft_port *port = heft_model_input(cli->model, (size_t)i);
        const char *stem = heft_file_stem(cli, port->name);
        if (!port->optional && inputs->values[i].type == HEFT_NO_TYPE)
            return heft_fail(cli->error, HEFT_BAD_INPUT,
                             "it has no file for input '%s'; expected %s.npy, %s.pb or input_%d.pb",
                             port->name, stem, stem, i);
    }
    HEFT_TRY(heft_inputs_make_up(cli, inputs));
    /* A wrong type or shape is better found now than after the samples before it. */
    return heft_inputs_set(cli, inputs, cli->context);
}

static heft_status add_sample(heft_cli *cli, heft_samples *samples, const char *name,
                              heft_words dims, heft_words files)
{
    samples->items = heft_cli_grow(cli, samples->items, samples->count, sizeof(heft_sample));
    heft_sample *sample = &samples->items[samples->count++];
    sample->name = name;
    return name_failure(cli, name, fill_sample(cli, dims, files, &sample->inputs));
}

/* ---- Ranges ---- */

/* Moves `text` past the number. -1 if there is none. */
static int64_t read_size(const char **text)
{
    int64_t size;
    return heft_scan_digits(text, &size) && size <= INT32_MAX ? size : -1;
}

/* NAME=SIZE for each size that covers NAME=LOW..HIGH. None if the word holds no range. */
static heft_status expand_range(heft_cli *cli, const char *word, heft_words *sizes)
{
    const char *equals = strrchr(word, '=');
    const char *dots = equals ? strstr(equals, "..") : NULL;
    if (!dots)
        return HEFT_OK;
    const char *first = equals + 1;
    const char *second = dots + 2;
    int64_t low = read_size(&first);
    int64_t high = read_size(&second);
    if (first != dots || *second || low < 0 || high < low)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "--dim is '%s'; expected a range that rises, as in length=8..256", word);
    int length = (int)(equals - word);
    for (int64_t size = low;; size = heft_clamp(2 * size, 1, high)) {
        heft_words_add(cli, sizes, heft_cli_format(cli, "%.*s=%" PRId64, length, word, size));
        if (size == high)
            return HEFT_OK;
    }
}

typedef struct ranges {
    heft_words *sizes; /* for each --dim; empty for one that is no range */
    int combinations;
    bool any;
} ranges;

static heft_status read_ranges(heft_cli *cli, ranges *result)
{
    heft_words dims = heft_flag_values(cli, "dim");
    *result = (ranges){heft_cli_alloc(cli, (size_t)dims.count, sizeof(heft_words)), 1};
    for (int i = 0; i < dims.count; i++) {
        HEFT_TRY(expand_range(cli, dims.items[i], &result->sizes[i]));
        result->any |= result->sizes[i].count > 0;
        result->combinations *= (int)heft_max(result->sizes[i].count, 1);
        if (result->combinations > MOST_COMBINATIONS)
            return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                             "the ranges of --dim make more than %d samples; narrow them",
                             MOST_COMBINATIONS);
    }
    return HEFT_OK;
}

/* The last range varies fastest. */
static heft_status add_combination(heft_cli *cli, heft_samples *samples, const ranges *all,
                                   int number)
{
    heft_words dims = heft_flag_values(cli, "dim");
    const char *name = NULL;
    for (int i = dims.count - 1; i >= 0; i--) {
        const heft_words *sizes = &all->sizes[i];
        if (sizes->count == 0)
            continue;
        dims.items[i] = sizes->items[number % sizes->count];
        number /= sizes->count;
        name = name ? heft_cli_format(cli, "%s %s", dims.items[i], name) : dims.items[i];
    }
    return add_sample(cli, samples, name, dims, heft_flag_values(cli, "input"));
}

/* ---- Folders ---- */

static bool is_folder(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

/* NULL if there is no such file. */
static const char *find_file(heft_cli *cli, const char *folder, const char *stem,
                             const char *suffix)
{
    struct stat facts;
    const char *path = heft_cli_format(cli, "%s/%s%s", folder, stem, suffix);
    return lstat(path, &facts) == 0 ? path : NULL;
}

/* ONNX's test data goes by position, even for a model whose first input is named input_1. */
static const char *find_input(heft_cli *cli, const char *folder, int index, const char *name)
{
    if (find_file(cli, folder, "input_0", ".pb"))
        return find_file(cli, folder, heft_cli_format(cli, "input_%d", index), ".pb");
    const char *path = find_file(cli, folder, heft_file_stem(cli, name), ".npy");
    return path ? path : find_file(cli, folder, heft_file_stem(cli, name), ".pb");
}

static heft_status add_folder(heft_cli *cli, heft_samples *samples, const char *folder)
{
    heft_words files = heft_flag_values(cli, "input");
    for (size_t i = 0; i < heft_model_input_count(cli->model); i++) {
        const char *name = heft_model_input(cli->model, i)->name;
        const char *path = find_input(cli, folder, (int)i, name);
        if (path)
            heft_words_add(cli, &files, heft_cli_format(cli, "%s=%s", name, path));
    }
    return add_sample(cli, samples, folder, heft_flag_values(cli, "dim"), files);
}

static heft_status add_file(heft_cli *cli, heft_samples *samples, const char *path)
{
    const heft_port *port = heft_model_input(cli->model, (size_t)heft_only_required_input(cli));
    heft_words files = heft_flag_values(cli, "input");
    heft_words_add(cli, &files, heft_cli_format(cli, "%s=%s", port->name, path));
    return add_sample(cli, samples, path, heft_flag_values(cli, "dim"), files);
}

static heft_status list_folder(heft_cli *cli, const char *folder, heft_words *subfolders,
                               heft_words *tensors)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return heft_refuse_file(cli, "read the folder", folder);
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const char *suffix = strrchr(name, '.');
        bool is_tensor = suffix && (strcmp(suffix, ".npy") == 0 || strcmp(suffix, ".pb") == 0);
        const char *path = heft_cli_format(cli, "%s%s%s", folder, separator, name);
        if (name[0] != '.' && (is_tensor || is_folder(path)))
            heft_words_add(cli, is_folder(path) ? subfolders : tensors, path);
        free(entries[i]);
    }
    free((void *)entries);
    return HEFT_OK;
}

static heft_status read_folder(heft_cli *cli, heft_samples *samples, const char *folder)
{
    heft_words subfolders = {0};
    heft_words tensors = {0};
    HEFT_TRY(list_folder(cli, folder, &subfolders, &tensors));
    for (int i = 0; i < subfolders.count; i++)
        HEFT_TRY(add_folder(cli, samples, subfolders.items[i]));
    if (subfolders.count > 0)
        return HEFT_OK;
    if (tensors.count == 0)
        return heft_fail(cli->error, HEFT_BAD_INPUT,
                         "'%s' holds no samples; expected subfolders, or .npy or .pb files",
                         folder);
    if (heft_only_required_input(cli) < 0 || find_file(cli, folder, "output_0", ".pb"))
        return add_folder(cli, samples, folder);
    for (int i = 0; i < tensors.count; i++)
        HEFT_TRY(add_file(cli, samples, tensors.items[i]));
    return HEFT_OK;
}

/* ---- All samples ---- */

heft_status heft_samples_gather(heft_cli *cli, heft_samples *samples)
{
    *samples = (heft_samples){0};
    ranges all;
    HEFT_TRY(read_ranges(cli, &all));
    const char *folder = heft_flag_value(cli, "samples");
    if (folder && all.any)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "give either --samples or a range in --dim, not both");
    if (folder)
        return read_folder(cli, samples, folder);
    for (int i = 0; i < all.combinations; i++)
        HEFT_TRY(add_combination(cli, samples, &all, i));
    return HEFT_OK;
}

heft_status heft_samples_visit(heft_cli *cli, heft_sample_visitor *visit, void *user)
{
    heft_samples samples;
    HEFT_TRY(heft_samples_gather(cli, &samples));
    for (int i = 0; i < samples.count; i++) {
        const heft_sample *sample = &samples.items[i];
        if (sample->name && !cli->json)
            heft_print(i ? "\nSample %s\n" : "Sample %s\n", sample->name);
        HEFT_TRY(name_failure(cli, sample->name, visit(cli, sample, user)));
        fflush(stdout);
    }
    return HEFT_OK;
}

void heft_sample_report(const heft_sample *sample, json_t *report)
{
    if (sample->name)
        json_object_set_new(report, "sample", heft_report_text(sample->name));
    heft_report_print(report);
}
