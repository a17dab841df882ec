/* Reads a command's words by its tables of flags, and the library's table of options. */
#include "support/arguments.h"

#include <float.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers/text.h"

static const heft_flag common_flags[] = {
    {"json", NULL, "print the results as JSON"},
    {"help", NULL, "print this help", 'h'},
    {NULL},
};

const heft_flag *heft_flag_at(const heft_command *command, int index)
{
    for (int table = 0; table <= HEFT_COUNT(command->flags); table++) {
        bool is_own = table < HEFT_COUNT(command->flags);
        for (const heft_flag *flag = is_own ? command->flags[table] : common_flags;
             flag && flag->name; flag++)
            if (index-- == 0)
                return flag;
    }
    return NULL;
}

heft_text heft_hyphenated(const char *name)
{
    heft_text result;
    snprintf(result.text, sizeof result.text, "%s", name);
    for (char *at = result.text; (at = strchr(at, '_'));)
        *at = '-';
    return result;
}

/* `word` is --NAME or -L, without any value. */
static const heft_flag *find_flag(const heft_command *command, const char *word)
{
    const heft_flag *flag;
    for (int i = 0; (flag = heft_flag_at(command, i)); i++)
        if (word[1] == '-' ? strcmp(word + 2, flag->name) == 0 : word[1] == flag->letter)
            break;
    return flag;
}

static const heft_option_info *find_option(const char *word)
{
    const heft_option_info *option;
    for (int i = 0; (option = heft_option_at(i)); i++)
        if (word[1] == '-' &&
            strcmp(heft_hyphenated(word + 2).text, heft_hyphenated(option->name).text) == 0)
            break;
    return option;
}

static heft_status refuse_flag(const heft_cli *cli, const char *word)
{
    heft_error_set(cli->error, HEFT_BAD_ARGUMENT, "unknown flag '%s'; `heft %s` takes", word,
                   cli->command->name);
    for (int i = 0; heft_flag_at(cli->command, i); i++)
        heft_error_append(cli->error, "%s --%s", i ? "," : "", heft_flag_at(cli->command, i)->name);
    for (int i = 0; heft_option_at(i); i++)
        heft_error_append(cli->error, ", --%s", heft_hyphenated(heft_option_at(i)->name).text);
    return HEFT_BAD_ARGUMENT;
}

void heft_words_add(heft_cli *cli, heft_words *words, const char *word)
{
    words->items = heft_cli_grow(cli, (void *)words->items, words->count, sizeof *words->items);
    words->items[words->count++] = word;
}

/* Splits --NAME=VALUE or -LVALUE. The value is NULL if the word holds none. */
static const char *split_value(heft_cli *cli, const char *word, const char **value)
{
    bool is_long = word[1] == '-';
    int length = is_long ? (int)strcspn(word, "=") : 2;
    *value = word[length] ? word + length + is_long : NULL;
    return heft_cli_format(cli, "%.*s", length, word);
}

/* Reads the flag at words[*index], and moves on to its value if that is the next word. */
static heft_status parse_flag(heft_cli *cli, int count, char *const *words, int *index)
{
    const char *value;
    const char *name = split_value(cli, words[*index], &value);
    const heft_flag *flag = find_flag(cli->command, name);
    const heft_option_info *option = find_option(name);
    if (!flag && !option)
        return refuse_flag(cli, words[*index]);

    const char *wanted =
        flag ? flag->value : heft_cli_format(cli, "%s", heft_option_values(option).text);
    if (!wanted && value)
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT, "%s takes no value", name);
    if (wanted && !value) {
        if (++*index == count)
            return heft_fail(cli->error, HEFT_BAD_ARGUMENT, "%s needs a value: %s", name, wanted);
        value = words[*index];
    }
    if (!flag)
        return heft_options_set(cli->options, option->name, value, cli->error);
    heft_words_add(cli, &cli->flag_names, flag->name);
    heft_words_add(cli, &cli->flag_values, value ? value : "");
    return HEFT_OK;
}

heft_text heft_usage(const heft_command *command)
{
    heft_text result;
    if (command->starts_a_program)
        snprintf(result.text, sizeof result.text, "heft %s [FLAG...] %s", command->name,
                 command->operands);
    else
        snprintf(result.text, sizeof result.text, "heft %s %s%s[FLAG...]", command->name,
                 command->operands, command->operands[0] ? " " : "");
    return result;
}

static heft_status check_operands(const heft_cli *cli)
{
    const heft_command *command = cli->command;
    int count = cli->operands.count;
    if (count < command->min_operands)
        heft_error_set(cli->error, HEFT_BAD_ARGUMENT, "too few arguments");
    else if (count > command->max_operands)
        heft_error_set(cli->error, HEFT_BAD_ARGUMENT, "unexpected argument '%s'",
                       cli->operands.items[command->max_operands]);
    else
        return HEFT_OK;
    heft_error_append(cli->error, "; usage: %s", heft_usage(command).text);
    return HEFT_BAD_ARGUMENT;
}

heft_status heft_cli_parse(heft_cli *cli, int count, char *const *words)
{
    bool flags_ended = false;
    for (int i = 0; i < count; i++) {
        if (flags_ended || words[i][0] != '-' || words[i][1] == '\0')
            heft_words_add(cli, &cli->operands, words[i]);
        else if (strcmp(words[i], "--") == 0)
            flags_ended = true;
        else
            HEFT_TRY(parse_flag(cli, count, words, &i));
        flags_ended |= cli->command->starts_a_program && cli->operands.count > 0;
    }
    cli->json = heft_flag_value(cli, "json") != NULL;
    return heft_flag_value(cli, "help") ? HEFT_OK : check_operands(cli);
}

/* ---- Values ---- */

const char *heft_flag_value(const heft_cli *cli, const char *name)
{
    for (int i = cli->flag_names.count - 1; i >= 0; i--)
        if (strcmp(cli->flag_names.items[i], name) == 0)
            return cli->flag_values.items[i];
    return NULL;
}

heft_words heft_flag_values(heft_cli *cli, const char *name)
{
    heft_words values = {0};
    for (int i = 0; i < cli->flag_names.count; i++)
        if (strcmp(cli->flag_names.items[i], name) == 0)
            heft_words_add(cli, &values, cli->flag_values.items[i]);
    return values;
}

heft_status heft_flag_count(const heft_cli *cli, const char *name, int min, int *value)
{
    const char *text = heft_flag_value(cli, name);
    if (!text)
        return HEFT_OK;
    int64_t number;
    if (!heft_parse_integer(text, min, INT_MAX, &number))
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "--%s is '%s'; expected a whole number from %d to %d", name, text, min,
                         INT_MAX);
    *value = (int)number;
    return HEFT_OK;
}

heft_status heft_flag_number(const heft_cli *cli, const char *name, double *value)
{
    const char *text = heft_flag_value(cli, name);
    if (!text)
        return HEFT_OK;
    double number;
    if (!heft_parse_decimal(text, 0, DBL_MAX, &number))
        return heft_fail(cli->error, HEFT_BAD_ARGUMENT,
                         "--%s is '%s'; expected a number, 0 or more", name, text);
    *value = number;
    return HEFT_OK;
}

/* ---- Help ---- */

enum {
    HELP_COLUMN = 26,
    HELP_WIDTH = 100
};

/* Prints text in the second column, from a line on which `column` characters are printed. */
static void print_wrapped(int column, const char *text)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > HELP_COLUMN && column + 1 + length > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", (int)heft_max(HELP_COLUMN - column, 1), "", length, text);
        text += length + strspn(text + length, " ");
    }
    putchar('\n');
}

static void print_flag(const heft_flag *flag)
{
    int column = flag->letter ? printf("  -%c, ", flag->letter) : printf("  ");
    column += printf("--%s %s", flag->name, flag->value ? flag->value : "");
    print_wrapped(column, flag->help);
}

static void print_option(const heft_option_info *option)
{
    print_wrapped(printf("  --%s VALUE", heft_hyphenated(option->name).text), option->help);
    heft_text values;
    snprintf(values.text, sizeof values.text, "(%s; default: %s)", heft_option_values(option).text,
             heft_option_default(option));
    print_wrapped(0, values.text);
}

void heft_cli_print_help(const heft_command *command)
{
    printf("usage: %s\n\n%s\n\n", heft_usage(command).text, command->summary);
    for (int i = 0; heft_flag_at(command, i); i++)
        print_flag(heft_flag_at(command, i));
    puts("\nOptions, which may also be set in the environment, as in HEFT_THREADS=2:");
    for (int i = 0; heft_option_at(i); i++)
        print_option(heft_option_at(i));
}
