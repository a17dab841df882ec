/* Composes the steps that turn a picture's file into what a model declares. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "pictures/pictures.h"
#include "pipeline/control.h"
#include "support/files.h"

static heft_status complete(heft_cli *cli, const heft_picture_input *input, const char *given,
                            bool is_published, const char **steps)
{
    heft_picture_format format = {input->port->type, input->channels, input->channels_first};
    return heft_complete_picture_steps(given, is_published, format, &cli->arena, steps, cli->error);
}

/* NULL if both sides are free. If only one is, it follows the other in proportion. */
static const char *resize_to_fit(heft_cli *cli, const heft_picture_input *input)
{
    if (input->height < 0 && input->width < 0)
        return NULL;
    return heft_cli_format(cli, "resize(%" PRId64 "x%" PRId64 "%s)", heft_max(input->height, 1),
                           heft_max(input->width, 1),
                           input->height < 0 || input->width < 0 ? ", fit=cover" : "");
}

/* A model's file does not say how its pixels were scaled, and a wrong guess gives plausible but
 * wrong answers. */
static heft_status ask_for_steps(heft_cli *cli, const heft_picture_input *input)
{
    static const struct {
        const char *steps;
        const char *meaning;
        bool needs_colour;
    } usual[] = {
        /* Dividing rounds as torchvision does, which multiplying by 1/255 does not. */
        {"normalize(0, std=255)", "0 to 1"},
        {"normalize(127.5, std=127.5)", "-1 to 1"},
        {"cast(float32)", "0 to 255"},
        {"rescale, normalize([0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225])", "ImageNet", true},
    };
    heft_error_set(cli->error, HEFT_BAD_ARGUMENT,
                   "input '%s' takes floats, and nothing says how to prepare a picture for it. Put "
                   "the model's preprocessor_config.json beside it, or give the steps that it was "
                   "trained with, such as:",
                   input->port->name);
    const char *resize = resize_to_fit(cli, input);
    for (int i = 0; i < HEFT_COUNT(usual); i++)
        if (input->channels == 3 || !usual[i].needs_colour)
            heft_error_append(cli->error, "\n  %-9s --preprocess '%s%s%s'", usual[i].meaning,
                              resize ? resize : "", resize ? ", " : "", usual[i].steps);
    return HEFT_BAD_ARGUMENT;
}

static heft_status use_defaults(heft_cli *cli, const heft_picture_input *input, const char **steps,
                                const char **origin)
{
    if (input->port->type != HEFT_UINT8)
        return ask_for_steps(cli, input);
    const char *resize = resize_to_fit(cli, input);
    *origin = " (the default; see --preprocess)";
    return complete(cli, input, resize ? resize : "decode", false, steps);
}

/* transformers has a config.json too, which says nothing of pictures. */
static bool is_from_timm(const char *path)
{
    json_t *root;
    heft_error error;
    if (heft_json_read(path, &root, &error) != HEFT_OK) {
        heft_cli_note("warning: ignoring any preprocessing in %s", error.message);
        return false;
    }
    bool found = json_object_get(root, "pretrained_cfg") || json_object_get(root, "crop_pct");
    json_decref(root);
    return found;
}

static const char *find_published(heft_cli *cli)
{
    const char *path = heft_file_beside_model(cli, "preprocessor_config.json");
    if (path)
        return path;
    path = heft_file_beside_model(cli, "config.json");
    return path && is_from_timm(path) ? path : NULL;
}

bool heft_names_a_file(const char *preprocess)
{
    const char *suffix = strrchr(preprocess, '.');
    return access(preprocess, F_OK) == 0 || (suffix && strcasecmp(suffix, ".json") == 0);
}

heft_status heft_picture_steps(heft_cli *cli, const heft_picture_input *input, const char **steps,
                               const char **origin)
{
    const char *given = heft_flag_value(cli, "preprocess");
    *origin = "";
    if (given && !heft_names_a_file(given)) {
        heft_status status = complete(cli, input, given, false, steps);
        return status == HEFT_OK ? status : heft_within(cli->error, status, "--preprocess");
    }
    const char *path = given ? given : find_published(cli);
    if (!path)
        return use_defaults(cli, input, steps, origin);

    *origin = heft_cli_format(cli, " (from %s)", path);
    const char *published;
    heft_status status = heft_read_published_steps(path, &cli->arena, &published, cli->error);
    if (status == HEFT_OK)
        return complete(cli, input, published, true, steps);
    if (!given)
        heft_error_append(cli->error, "; to do without that file, give steps with --preprocess");
    return status;
}
