#include "support/on_card.h"

#include <math.h>
#include <string.h>

#include "session/context.h"
#include "support/folder.h"
#include "support/formula.h"
#include "support/open_on.h"

enum {
    MOST_OPEN = 32
};

heft_arena test_arena;
heft_phrase card_warnings;

/* A run in the background may warn while the test uses its own arena. */
static heft_arena warnings_arena;

static const char *folder;
static heft_model *models[MOST_OPEN];
static heft_context *contexts[MOST_OPEN];
static int open_count;
static json_t *explanations;
static float input[LENGTH];

int set_up_card(void **state)
{
    (void)state;
    reset_card();
    card_warnings = (heft_phrase){&warnings_arena};
    folder = folder_start();
    explanations = json_array();
    for (int i = 0; i < LENGTH; i++)
        input[i] = (float)i / 16;
    return 0;
}

void close_formulas(void)
{
    while (open_count > 0) {
        heft_context_destroy(contexts[--open_count]);
        heft_model_close(models[open_count]);
        contexts[open_count] = NULL;
    }
}

int tear_down_card(void **state)
{
    (void)state;
    close_formulas();
    json_decref(explanations);
    folder_finish();
    heft_arena_release(&test_arena);
    heft_arena_release(&warnings_arena);
    return 0;
}

static void keep_warning(void *user, const char *message)
{
    (void)user;
    heft_phrase_add(&card_warnings, "%s\n", message);
}

const heft_model *open_formula(const char *formula, const char *options)
{
    heft_error error;
    heft_options *parsed;
    assert_ok(heft_options_create(&parsed, &error), &error);
    heft_options_set_log(parsed, keep_warning, NULL);
    const char *store = heft_arena_printf(&test_arena, "%s/store.db", folder);
    assert_ok(heft_options_set(parsed, "cache", store, &error), &error);
    /* Optimising would merge equal branches, and fuse steps for an engine that the card lacks. */
    const char *usual = "threads=2 devices=cpu,card optimize=off mmap=off";
    for (char *rest = heft_arena_printf(&test_arena, "%s %s", usual, options); rest && rest[0];) {
        char *value = strsep(&rest, " ");
        const char *name = strsep(&value, "=");
        assert_ok(heft_options_set(parsed, name, value, &error), &error);
    }

    const char *path = heft_arena_printf(&test_arena, "%s/model.onnx", folder);
    write_formula(formula, path);
    assert_true(open_count < MOST_OPEN);
    assert_ok(heft_model_open_on(&card_platform, path, parsed, &models[open_count], &error),
              &error);
    heft_options_destroy(parsed);
    return models[open_count++];
}

heft_context *create_context(const heft_model *model)
{
    heft_error error;
    heft_context *context;
    heft_tensor x = {input, .type = HEFT_FLOAT32, .rank = 1, .shape = (int64_t[]){LENGTH}};
    assert_ok(heft_context_create(model, &context, &error), &error);
    assert_ok(heft_context_set_input(context, "x", &x, &error), &error);
    return context;
}

heft_context *context_for(const char *formula, const char *options)
{
    heft_context *context = create_context(open_formula(formula, options));
    contexts[open_count - 1] = context;
    return context;
}

const float *result_of(const heft_context *context)
{
    heft_error error;
    heft_tensor y;
    assert_ok(heft_context_output(context, "y", &y, &error), &error);
    return heft_arena_copy(&test_arena, y.data, LENGTH, sizeof(float));
}

static const float *answer_to(const char *formula)
{
    heft_error error;
    heft_context *context = context_for(formula, "devices=cpu force=reference executor=linear");
    assert_ok(heft_context_run(context, &error), &error);
    return result_of(context);
}

void check_result(const heft_context *context, const char *formula)
{
    const float *actual = result_of(context);
    const float *expected = answer_to(formula);
    for (int i = 0; i < LENGTH; i++)
        assert_true(fabsf(actual[i] - expected[i]) <= 1e-4f * (1 + fabsf(expected[i])));
}

void run_and_check(heft_context *context, const char *formula)
{
    heft_error error;
    assert_ok(heft_context_run(context, &error), &error);
    check_result(context, formula);
}

const json_t *explained(const heft_context *context, const char *field)
{
    json_t *explanation = heft_context_explain_json(context);
    json_array_append_new(explanations, explanation);
    return json_object_get(explanation, field);
}
