/* The manual page, in roff. */
#include <stdio.h>

#include "help/generate.h"
#include "support/arguments.h"

static const char opening[] =
    ".TH HEFT 1 \"\" \"heft " HEFT_VERSION "\"\n"
    ".nh\n"
    ".ad l\n"
    ".SH NAME\n"
    "heft \\- run ONNX models\n"
    ".SH SYNOPSIS\n"
    ".B heft\n"
    ".IR COMMAND \" [\" ARGUMENT ...]\n"
    ".br\n"
    ".B heft \\-\\-version\n"
    ".br\n"
    ".B heft \\-\\-generate\n"
    ".BR man | bash | zsh | fish\n"
    ".SH DESCRIPTION\n"
    "heft runs a model as it was exported, on the CPU or on GPUs, and chooses each operator's\n"
    "kernel and device by measurement.\n"
    "Results go to standard output, notes and warnings to standard error.\n"
    ".PP\n"
    ".B \\-\\-generate\n"
    "prints this page, or a shell's completion.\n";

static const char closing[] = ".SH EXIT STATUS\n"
                              ".IP 0\nSuccess.\n"
                              ".IP 1\nFailure.\n"
                              ".IP 2\nWrong usage.\n"
                              ".IP 3\nFinished, but some inputs were skipped.\n"
                              ".SH FILES\n"
                              ".TP\n"
                              ".I $XDG_CACHE_HOME/heft/measurements.db\n"
                              "The stored measurements; by default under\n"
                              ".IR ~/.cache .\n";

/* So that what is copied from the page is what a shell expects. */
static void print_escaped(const char *text)
{
    if (*text == '.')
        fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else if (*text == '\\')
            fputs("\\e", stdout);
        else
            putchar(*text);
    }
}

static void print_line(const char *text)
{
    print_escaped(text);
    putchar('\n');
}

static void print_entry(const heft_flag *flag)
{
    fputs(".TP\n\\fB", stdout);
    if (flag->letter)
        printf("\\-%c\\fR, \\fB", flag->letter);
    fputs("\\-\\-", stdout);
    print_escaped(flag->name);
    if (flag->value) {
        fputs(" \\fI", stdout);
        print_escaped(flag->value);
    }
    puts("\\fR");
    print_line(flag->help);
}

static void print_command(const heft_command *command)
{
    fputs(".SS ", stdout);
    print_line(heft_usage(command).text);
    print_line(command->summary);
    for (int i = 0; heft_flag_at(command, i); i++)
        print_entry(heft_flag_at(command, i));
}

static void print_option(heft_cli *cli, const heft_option_info *option)
{
    heft_text name = heft_hyphenated(option->name);
    print_entry(&(heft_flag){name.text, "VALUE", option->help});
    puts(".br");
    print_line(heft_cli_format(cli, "(%s; default: %s; environment: %s)",
                               heft_option_values(option).text, heft_option_default(option),
                               heft_option_variable(option).text));
}

void heft_print_manual(heft_cli *cli, const heft_command *const *commands, int count)
{
    fputs(opening, stdout);
    puts(".SH COMMANDS");
    for (int i = 0; i < count; i++)
        print_command(commands[i]);
    puts(".SH OPTIONS\nEvery command takes these. A flag beats the environment.");
    for (int i = 0; heft_option_at(i); i++)
        print_option(cli, heft_option_at(i));
    fputs(closing, stdout);
}
