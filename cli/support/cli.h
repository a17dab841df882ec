/* What the commands share. A command is one file, and one line in main.c.
 *
 * Commands fail as the library does, with a status and a message in `error`. HEFT_BAD_ARGUMENT
 * means wrong usage. Whatever is in a heft_cli is released by main. */
#ifndef HEFT_CLI_SUPPORT_CLI_H
#define HEFT_CLI_SUPPORT_CLI_H

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "inspect/inspect.h"
#include "session/session.h"

typedef struct heft_cli heft_cli;

typedef struct heft_flag {
    const char *name;
    const char *value; /* a word for it in the help; NULL for a flag that takes none */
    const char *help;
    char letter;
} heft_flag;

typedef struct heft_command {
    const char *name;
    const char *operands; /* as the help shows them */
    const char *summary;
    int min_operands;
    int max_operands;
    bool starts_a_program;     /* whose name ends the flags */
    const heft_flag *flags[4]; /* tables, each ending with an entry that has no name */
    heft_status (*run)(heft_cli *cli);
} heft_command;

extern const heft_command heft_bench_command;
extern const heft_command heft_cache_command;
extern const heft_command heft_compile_command;
extern const heft_command heft_devices_command;
extern const heft_command heft_explain_command;
extern const heft_command heft_inspect_command;
extern const heft_command heft_run_command;
extern const heft_command heft_simulate_command;
extern const heft_command heft_swap_command;
extern const heft_command heft_tune_command;
extern const heft_command heft_verify_command;

typedef struct heft_words {
    const char **items;
    int count;
} heft_words;

struct heft_cli {
    const heft_command *command;
    heft_words operands;
    heft_words flag_names; /* as given, in order */
    heft_words flag_values;
    heft_options *options;
    bool json;

    heft_arena arena;
    heft_error *error;
    heft_model *model;
    heft_context *context;
    heft_pipeline *pipeline;
    heft_stream *stream;
    bool skipped_inputs;
};

/* ---- Arguments ---- */

void heft_words_add(heft_cli *cli, heft_words *words, const char *word);

/* Reads the words that follow the command's name. */
heft_status heft_cli_parse(heft_cli *cli, int count, char *const *words);
void heft_cli_print_help(const heft_command *command);

/* The flag's last value: "" if it takes none, and NULL if it was not given. */
const char *heft_flag_value(const heft_cli *cli, const char *name);
heft_words heft_flag_values(heft_cli *cli, const char *name);

/* These leave `value` alone if the flag was not given. */
heft_status heft_flag_count(const heft_cli *cli, const char *name, int min, int *value);
heft_status heft_flag_number(const heft_cli *cli, const char *name, double *value);

/* ---- Memory for small things. Where there is none, the program ends with a message. ---- */

void *heft_cli_need(void *memory);
void *heft_cli_alloc(heft_cli *cli, size_t count, size_t size);
void *heft_cli_grow(heft_cli *cli, void *items, int count, size_t size);
char *heft_cli_format(heft_cli *cli, const char *format, ...) HEFT_PRINTF(2, 3);

/* Opens the first operand, with the operators of --custom-ops. */
heft_status heft_cli_load_model(heft_cli *cli, heft_model **model);

/* Opens the first operand as cli->model, and creates cli->context, in place of any earlier ones. */
heft_status heft_cli_open_model(heft_cli *cli);

/* For the commands that have no model: the options, and the store's path, or NULL. */
heft_status heft_cli_settings(heft_cli *cli, heft_settings *settings, const char **store);

/* After the first, SIGINT and SIGTERM only make the second true. */
void heft_cli_catch_signals(void);
bool heft_cli_is_asked_to_stop(void);

/* ---- Showing text. What comes from a model or a file is escaped; see base/escape.h. ---- */

/* As printf. The format may have line breaks only at its start and its end. */
void heft_print(const char *format, ...) HEFT_PRINTF(1, 2);

const char *heft_escaped(heft_arena *arena, const char *text);

/* A line on standard error. */
void heft_cli_note(const char *format, ...) HEFT_PRINTF(1, 2);

/* The same for the message of an error or a warning, which is escaped already. */
void heft_cli_pass_on(const char *prefix, const char *message);

/* For a terminal only: a line that stays until the next one, a note, or until it is cleared. */
void heft_cli_status(const char *text);
void heft_cli_clear_status(void);

#endif
