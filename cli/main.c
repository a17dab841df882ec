#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "help/generate.h"
#include "support/cli.h"

enum exit_status {
    SUCCESS = 0,
    FAILURE = 1,
    WRONG_USAGE = 2,
    SKIPPED_INPUTS = 3
};

static const heft_command *const commands[] = {
    &heft_run_command,   &heft_inspect_command,  &heft_bench_command,   &heft_verify_command,
    &heft_tune_command,  &heft_explain_command,  &heft_compile_command, &heft_devices_command,
    &heft_cache_command, &heft_simulate_command, &heft_swap_command,
};

static void print_commands(FILE *stream)
{
    fputs("usage: heft COMMAND [ARGUMENT...]\n\nRuns ONNX models.\n\n", stream);
    for (int i = 0; i < HEFT_COUNT(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`heft COMMAND --help` says more; `heft --version` gives the version.\n"
          "`heft --generate man|bash|zsh|fish` prints the manual page or a shell's completion.\n",
          stream);
}

static heft_status find_command(heft_cli *cli, const char *name)
{
    heft_error_set(cli->error, HEFT_BAD_ARGUMENT, "unknown command '%s'; expected one of", name);
    for (int i = 0; i < HEFT_COUNT(commands); i++) {
        heft_error_append(cli->error, "%s %s", i ? "," : "", commands[i]->name);
        if (strcmp(commands[i]->name, name) == 0)
            cli->command = commands[i];
    }
    return cli->command ? HEFT_OK : HEFT_BAD_ARGUMENT;
}

static void print_warning(void *user, const char *message)
{
    (void)user;
    heft_cli_pass_on("warning: ", message);
}

static heft_status generate(heft_cli *cli, int count, char *const *words)
{
    static const struct {
        const char *kind;
        heft_generator *print;
    } generators[] = {
        {"man", heft_print_manual},
        {"bash", heft_print_bash_completion},
        {"zsh", heft_print_zsh_completion},
        {"fish", heft_print_fish_completion},
    };
    for (int i = 0; i < HEFT_COUNT(generators); i++) {
        if (count == 1 && strcmp(words[0], generators[i].kind) == 0) {
            generators[i].print(cli, commands, HEFT_COUNT(commands));
            return HEFT_OK;
        }
    }
    return heft_fail(cli->error, HEFT_BAD_ARGUMENT, "--generate takes one of man, bash, zsh, fish");
}

static heft_status dispatch(heft_cli *cli, int count, char *const *words)
{
    if (strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0) {
        print_commands(stdout);
        return HEFT_OK;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("heft %s\n", heft_version());
        return HEFT_OK;
    }
    HEFT_TRY(heft_options_create(&cli->options, cli->error));
    if (strcmp(words[0], "--generate") == 0)
        return generate(cli, count - 1, words + 1);
    HEFT_TRY(find_command(cli, words[0]));
    heft_options_set_log(cli->options, print_warning, NULL);
    HEFT_TRY(heft_cli_parse(cli, count - 1, words + 1));
    if (heft_flag_value(cli, "help")) {
        heft_cli_print_help(cli->command);
        return HEFT_OK;
    }
    return cli->command->run(cli);
}

static enum exit_status conclude(const heft_cli *cli, heft_status status)
{
    if (status == HEFT_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status =
            heft_fail(cli->error, HEFT_IO_ERROR, "cannot write the results: %s", strerror(errno));
    if (status == HEFT_OK)
        return cli->skipped_inputs ? SKIPPED_INPUTS : SUCCESS;
    heft_cli_pass_on("", cli->error->message);
    return status == HEFT_BAD_ARGUMENT ? WRONG_USAGE : FAILURE;
}

static void *allocate_for_json(size_t size)
{
    return heft_cli_need(heft_alloc(1, size));
}

static void prepare_process(void)
{
    /* heft needs none of hwloc's plugins. They load the system's libstdc++, which keeps out a
     * oneDNN that came with a newer one. */
    setenv("HWLOC_PLUGINS_PATH", "", 0);
    signal(SIGXFSZ, SIG_IGN); /* a limit on files' sizes is then like a full disk */
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_commands(stderr);
        return WRONG_USAGE;
    }
    if (strcmp(argv[1], heft_swap_command.name) != 0) /* its program would inherit these */
        prepare_process();
    json_set_alloc_funcs(allocate_for_json, heft_free);
    heft_error error;
    heft_cli cli = {.error = &error};
    enum exit_status status = conclude(&cli, dispatch(&cli, argc - 1, argv + 1));
    heft_stream_close(cli.stream);
    heft_pipeline_destroy(cli.pipeline);
    heft_context_destroy(cli.context);
    heft_model_close(cli.model);
    heft_options_destroy(cli.options);
    heft_arena_release(&cli.arena);
    return (int)status;
}
