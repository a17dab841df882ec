#include "support/cli.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ort/ort.h"
#include "support/files.h"

void *heft_cli_need(void *memory)
{
    if (!memory) {
        heft_cli_note("out of memory");
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *heft_cli_alloc(heft_cli *cli, size_t count, size_t size)
{
    return heft_cli_need(heft_arena_alloc(&cli->arena, count, size));
}

void *heft_cli_grow(heft_cli *cli, void *items, int count, size_t size)
{
    return heft_cli_need(heft_arena_grow(&cli->arena, items, (size_t)count, size));
}

char *heft_cli_format(heft_cli *cli, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = heft_cli_alloc(cli, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

heft_status heft_cli_settings(heft_cli *cli, heft_settings *settings, const char **store)
{
    HEFT_TRY(heft_settings_resolve(cli->options, &cli->arena, settings, cli->error));
    return heft_find_store(settings, &cli->arena, store, cli->error);
}

heft_status heft_cli_load_model(heft_cli *cli, heft_model **model)
{
    const heft_words libraries = heft_flag_values(cli, "custom-ops");
    OrtEnv *env = NULL;
    OrtSessionOptions *session = NULL;
    OrtStatus *failure = heft_ort_CreateEnv(ORT_LOGGING_LEVEL_WARNING, "", &env);
    if (!failure)
        failure = heft_ort_CreateSessionOptions(&session);
    for (int i = 0; !failure && i < libraries.count; i++) {
        /* The loader would search its own folders for a name without a slash. */
        const char *path = libraries.items[i];
        failure = heft_ort_RegisterCustomOpsLibrary_V2(
            session, heft_cli_format(cli, "%s%s", strchr(path, '/') ? "" : "./", path));
    }
    heft_status status = heft_ort_check(failure, cli->error);
    if (status == HEFT_OK)
        status = heft_ort_open(&(heft_ort_opening){session, cli->options, env},
                               (heft_ort_source){cli->operands.items[0]}, model, cli->error);
    heft_ort_ReleaseSessionOptions(session);
    heft_ort_ReleaseEnv(env);
    return status;
}

heft_status heft_cli_open_model(heft_cli *cli)
{
    heft_context_destroy(cli->context);
    heft_model_close(cli->model);
    cli->context = NULL;
    cli->model = NULL;
    HEFT_TRY(heft_cli_load_model(cli, &cli->model));
    heft_make_way_for(heft_model_settings(cli->model)->trace);
    return heft_context_create(cli->model, &cli->context, cli->error);
}

static volatile sig_atomic_t asked_to_stop;

static void ask_to_stop(int signal_number)
{
    (void)signal_number;
    asked_to_stop = 1;
}

/* A second Ctrl-C has its usual effect. A second SIGTERM has none, since timeout(1) sends two. */
void heft_cli_catch_signals(void)
{
    struct sigaction action = {.sa_handler = ask_to_stop, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);
}

bool heft_cli_is_asked_to_stop(void)
{
    return asked_to_stop;
}
