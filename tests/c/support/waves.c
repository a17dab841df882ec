#include "support/waves.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/phrase.h"
#include "select/store/store.h"
#include "session/context.h"
#include "support/open_on.h"

waves_session waves;

static heft_arena arena; /* for one test */
static char *store_path;
static heft_phrase shipped;
static json_t *explanation;

static float input[2 * GREATEST_HEIGHT * 4];
static int64_t input_count;

int set_up_waves(void **state)
{
    (void)state;
    reset_planted_engines();
    shipped = (heft_phrase){&arena};
    const char *folder = getenv("TMPDIR");
    store_path = heft_arena_printf(&arena, "%s/heft-store-XXXXXX", folder ? folder : P_tmpdir);
    int file = mkstemp(store_path);
    return file < 0 ? -1 : close(file);
}

static void close_waves(void)
{
    json_decref(explanation);
    explanation = NULL;
    heft_context_destroy(waves.context);
    heft_model_close(waves.model);
    waves = (waves_session){0};
}

int tear_down_waves(void **state)
{
    (void)state;
    close_waves();
    int result = unlink(store_path);
    heft_arena_release(&arena);
    return result;
}

static void check(heft_status status)
{
    assert_ok(status, &waves.error);
}

static void note_warning(void *user, const char *message)
{
    (void)user;
    size_t used = strlen(waves.warnings);
    snprintf(waves.warnings + used, sizeof waves.warnings - used, "%s\n", message);
}

heft_status try_to_open_waves(const char *options)
{
    close_waves();
    heft_options *parsed;
    check(heft_options_create(&parsed, &waves.error));
    heft_options_set_log(parsed, note_warning, NULL);
    check(heft_options_set(parsed, "cache", store_path, &waves.error));
    char *rest = heft_arena_printf(&arena, "threads=1 isa=generic %s", options);
    while (rest && rest[0]) {
        char *value = strsep(&rest, " ");
        const char *name = strsep(&value, "=");
        check(heft_options_set(parsed, name, value, &waves.error));
    }
    planted_platform.shipped = heft_phrase_text(&shipped);
    heft_status status = heft_model_open_on(&planted_platform, "tests/data/selection/waves.onnx",
                                            parsed, &waves.model, &waves.error);
    heft_options_destroy(parsed);
    return status;
}

void open_waves(const char *options)
{
    check(try_to_open_waves(options));
    check(heft_context_create(waves.model, &waves.context, &waves.error));
    set_height(USUAL_HEIGHT);
}

void set_height(int64_t height)
{
    input_count = 2 * height * 4;
    for (int64_t i = 0; i < input_count; i++)
        input[i] = (float)i / 16;
    heft_tensor x = {input, .type = HEFT_FLOAT32, .rank = 4, .shape = (int64_t[]){1, 2, height, 4}};
    check(heft_context_set_input(waves.context, "x", &x, &waves.error));
}

static const char *text_of(const json_t *object, const char *field)
{
    const char *text = json_string_value(json_object_get(object, field));
    return text ? text : "";
}

static bool is_conversion(const json_t *step)
{
    return strcmp(text_of(step, "op"), "Reorder") == 0;
}

static const json_t *step_at(size_t index)
{
    return json_array_get(json_object_get(explanation, "steps"), index);
}

const char *run_waves(void)
{
    heft_tensor y;
    check(heft_context_run(waves.context, &waves.error));
    check(heft_context_output(waves.context, "y", &y, &waves.error));
    for (int64_t i = 0; i < input_count; i++)
        assert_true(fabsf(((float *)y.data)[i] - sinf(cosf(sinf(input[i])))) < 1e-5f);

    json_decref(explanation);
    explanation = heft_context_explain_json(waves.context);
    heft_phrase engines = {&arena};
    for (size_t i = 0; step_at(i); i++)
        heft_phrase_add(&engines, "%s%s", i ? " " : "",
                        is_conversion(step_at(i)) ? "~" : text_of(step_at(i), "engine"));
    return heft_phrase_text(&engines);
}

const char *engines_under(const char *options)
{
    open_waves(options);
    return run_waves();
}

const json_t *step_of(const char *node)
{
    for (size_t i = 0; step_at(i); i++) {
        const json_t *name = json_array_get(json_object_get(step_at(i), "nodes"), 0);
        if (!is_conversion(step_at(i)) && strcmp(json_string_value(name), node) == 0)
            return step_at(i);
    }
    fail_msg("there is no step for '%s'", node);
    return NULL;
}

const char *step_text(const char *node, const char *field)
{
    return text_of(step_of(node), field);
}

const char *rival_text(const char *node, const char *engine, const char *field)
{
    const json_t *rivals = json_object_get(step_of(node), "candidates");
    for (size_t i = 0; i < json_array_size(rivals); i++)
        if (strcmp(text_of(json_array_get(rivals, i), "engine"), engine) == 0)
            return text_of(json_array_get(rivals, i), field);
    fail_msg("%s is no rival at '%s'", engine, node);
    return NULL;
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" does not contain \"%s\"", text, part);
}

static const char *or_else(const char *text, const char *usual)
{
    return text ? text : usual;
}

/* Spelt out, so that a change to the keys or the format, which would strand stores, is noticed. */
static const char *line_of(const planted_row *row)
{
    int height = row->height ? row->height : USUAL_HEIGHT;
    heft_phrase line = {&arena};
    heft_phrase_add(&line, "measurement\t%s\t1x2x%dx4>1x2x%dx4",
                    or_else(row->subject, "Sin(float)"), height, height);
    heft_phrase_add(&line, "\t%s\t%s\t%d", or_else(row->hardware, "this rig"),
                    or_else(row->isa, "generic"), row->threads ? row->threads : 1);
    heft_phrase_add(&line, "\t%s\t%s\t%s_wave\t1\t\tplain>plain", row->engine,
                    or_else(row->engine_version, "1.0"), row->engine);
    heft_phrase_add(&line, "\t%d\t%d\t%s", 1000 * row->us, 16 * height, or_else(row->failure, ""));
    return heft_phrase_text(&line);
}

void plant_row(planted_row row)
{
    const char *line = line_of(&row);
    if (row.shipped) {
        heft_phrase_add(&shipped, "%s\n", line);
        return;
    }
    heft_rows rows = {0};
    heft_store store = {store_path};
    check(heft_rows_parse_line(line, strlen(line), &arena, &rows, &waves.error));
    check(heft_store_write(&store, &rows, &waves.error));
}

void plant_times(planted_row occasion, int alpha_us, int beta_us, int gamma_us)
{
    const int times[] = {alpha_us, beta_us, gamma_us};
    for (int i = 0; i < PLANTED_ENGINES; i++) {
        occasion.engine = planted_platform.engines[i]->name;
        occasion.us = times[i];
        plant_row(occasion);
    }
}
