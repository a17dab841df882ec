/* Completion for bash, zsh and fish. */
#include <stdio.h>
#include <string.h>

#include "help/generate.h"
#include "support/arguments.h"

/* ---- What the tables offer ---- */

typedef enum path_kind {
    NO_PATHS,
    FILES,
    FOLDERS
} path_kind;

typedef struct offer {
    const char *words; /* with spaces between them */
    path_kind paths;
} offer;

/* A command's flag, or an option. */
typedef struct entry {
    heft_flag flag;
    offer values;
} entry;

static const char *add_word(heft_cli *cli, const char *words, const char *word)
{
    return heft_cli_format(cli, "%s%s%s", words, words[0] ? " " : "", word);
}

/* Such as "list" and "prune" in "list | export [FILE] | prune". */
static offer operands_of(heft_cli *cli, const heft_command *command)
{
    offer result = {"", command->max_operands > 0 ? FILES : NO_PATHS};
    char *rest = heft_cli_format(cli, "%s", command->operands);
    for (char *word; (word = strsep(&rest, " "));)
        if (word[0] >= 'a' && word[0] <= 'z')
            result.words = add_word(cli, result.words, word);
    return result;
}

static offer values_of(heft_cli *cli, const heft_option_info *option)
{
    offer result = {"", option->type == HEFT_OPTION_PATH ? FILES : NO_PATHS};
    heft_option_words words = heft_option_words_of(option);
    for (int i = 0; i < words.count; i++)
        result.words = add_word(cli, result.words, words.items[i]);
    return result;
}

/* A flag takes a path if the placeholder for its value says so. */
static entry flag_entry(const heft_flag *flag)
{
    entry result = {*flag, {""}};
    if (flag->value && strstr(flag->value, "FOLDER"))
        result.values.paths = FOLDERS;
    else if (flag->value && strstr(flag->value, "FILE"))
        result.values.paths = FILES;
    return result;
}

/* The command's flags, or without a command the options. False past the last. */
static bool entry_at(heft_cli *cli, const heft_command *command, int index, entry *result)
{
    const heft_flag *flag = command ? heft_flag_at(command, index) : NULL;
    const heft_option_info *option = command ? NULL : heft_option_at(index);
    if (flag)
        *result = flag_entry(flag);
    if (option) {
        const char *name = heft_cli_format(cli, "%s", heft_hyphenated(option->name).text);
        *result = (entry){{name, "VALUE", option->help}, values_of(cli, option)};
    }
    return flag || option;
}

/* The first sentence, for a place within single quotes. */
static void print_description(const char *text, const char *special)
{
    const char *end = strstr(text, ". ");
    for (; *text && text != end && strcmp(text, ".") != 0; text++) {
        if (*text == '\'')
            fputs("'\\'", stdout);
        else if (strchr(special, *text))
            putchar('\\');
        putchar(*text);
    }
}

/* ---- bash ---- */

static const char bash_opening[] = "# bash completion for heft\n\n"
                                   "_heft_offer() {\n"
                                   "    mapfile -t COMPREPLY < <(compgen -W \"$1\" -- \"$word\")\n"
                                   "    [[ -z ${2-} ]] || compopt -o \"$2\"\n"
                                   "}\n\n"
                                   "_heft() {\n"
                                   "    local word=$2 before=$3 flags operands paths\n"
                                   "    [[ $word != = ]] || word=\n"
                                   "    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}";

static const char bash_closing[] = "    if [[ $word == -* ]]; then\n"
                                   "        _heft_offer \"$flags\"\n"
                                   "    elif ((COMP_CWORD == 2)) && [[ $operands ]]; then\n"
                                   "        _heft_offer \"$operands\"\n"
                                   "    else\n"
                                   "        _heft_offer '' \"$paths\"\n"
                                   "    fi\n"
                                   "}\n\n"
                                   "complete -F _heft heft";

static const char *const bash_paths[] = {"", "default", "dirnames"};

/* Completes a value if the word before is a flag that takes one; else adds to `flags`. */
static void print_bash_entries(heft_cli *cli, const heft_command *command, const char *indent)
{
    const char *names = "";
    entry e;
    printf("%scase $before in\n", indent);
    for (int i = 0; entry_at(cli, command, i, &e); i++) {
        names = heft_cli_format(cli, "%s --%s", names, e.flag.name);
        if (!e.flag.value)
            continue;
        fputs(indent, stdout);
        if (e.flag.letter)
            printf("-%c | ", e.flag.letter);
        printf("--%s) _heft_offer '%s' '%s'; return ;;\n", e.flag.name, e.values.words,
               bash_paths[e.values.paths]);
    }
    printf("%sesac\n%sflags+='%s'\n", indent, indent, names);
}

void heft_print_bash_completion(heft_cli *cli, const heft_command *const *commands, int count)
{
    puts(bash_opening);
    fputs("    if ((COMP_CWORD == 1)); then\n        _heft_offer '", stdout);
    for (int i = 0; i < count; i++)
        printf("%s ", commands[i]->name);
    puts("--help --version'\n        return\n    fi\n    case ${COMP_WORDS[1]} in");
    for (int i = 0; i < count; i++) {
        offer operands = operands_of(cli, commands[i]);
        printf("    %s)\n        operands='%s' paths='%s'\n", commands[i]->name, operands.words,
               bash_paths[operands.paths]);
        print_bash_entries(cli, commands[i], "        ");
        puts("        ;;");
    }
    puts("    *) return ;;\n    esac");
    print_bash_entries(cli, NULL, "    ");
    puts(bash_closing);
}

/* ---- zsh ---- */

static void print_zsh_action(offer values)
{
    static const char *const paths[] = {" ", "_files", "_files -/"};
    if (values.words[0] && values.paths != NO_PATHS)
        printf("{compadd %s; %s}", values.words, paths[values.paths]);
    else if (values.words[0])
        printf("(%s)", values.words);
    else
        fputs(paths[values.paths], stdout);
}

static void print_zsh_entries(heft_cli *cli, const heft_command *command)
{
    entry e;
    for (int i = 0; entry_at(cli, command, i, &e); i++) {
        const char *equals = e.flag.value ? "=" : "";
        if (e.flag.letter)
            printf("    '*'{-%c%s,--%s%s}'[", e.flag.letter, e.flag.value ? "+" : "", e.flag.name,
                   equals);
        else
            printf("    '*--%s%s[", e.flag.name, equals);
        print_description(e.flag.help, "[]:\\");
        putchar(']');
        if (e.flag.value) {
            printf(":%s:", e.flag.value);
            print_zsh_action(e.values);
        }
        puts("'");
    }
}

void heft_print_zsh_completion(heft_cli *cli, const heft_command *const *commands, int count)
{
    puts("#compdef heft\n\nlocal -a names specifications\n\nnames=(");
    for (int i = 0; i < count; i++) {
        printf("    '%s:", commands[i]->name);
        print_description(commands[i]->summary, "\\");
        puts("'");
    }
    puts(")\nif ((CURRENT == 2)); then\n    _describe command names\n    return\nfi\n\n"
         "shift words\n((CURRENT--))\ncase $words[1] in");
    for (int i = 0; i < count; i++) {
        offer operands = operands_of(cli, commands[i]);
        printf("%s) specifications=(\n", commands[i]->name);
        print_zsh_entries(cli, commands[i]);
        if (operands.words[0])
            printf("    '1:action:(%s)'\n", operands.words);
        if (operands.paths != NO_PATHS)
            puts("    '*:file:_files'");
        puts(") ;;");
    }
    puts("esac\nspecifications+=(");
    print_zsh_entries(cli, NULL);
    puts(")\n_arguments -S $specifications");
}

/* ---- fish ---- */

static void print_fish_entries(heft_cli *cli, const heft_command *command, const char *condition)
{
    entry e;
    for (int i = 0; entry_at(cli, command, i, &e); i++) {
        printf("complete -c heft -n '%s' -l %s", condition, e.flag.name);
        if (e.flag.letter)
            printf(" -s %c", e.flag.letter);
        if (e.flag.value)
            fputs(e.values.paths == FILES ? " -r -F" : " -x", stdout);
        if (e.values.paths == FOLDERS)
            fputs(" -a '(__fish_complete_directories)'", stdout);
        if (e.values.words[0])
            printf(" -a '%s'", e.values.words);
        fputs(" -d '", stdout);
        print_description(e.flag.help, "\\");
        puts("'");
    }
}

void heft_print_fish_completion(heft_cli *cli, const heft_command *const *commands, int count)
{
    puts("# fish completion for heft");
    for (int i = 0; i < count; i++) {
        const char *name = commands[i]->name;
        printf("\ncomplete -c heft -n __fish_use_subcommand -f -a %s -d '", name);
        print_description(commands[i]->summary, "\\");
        puts("'");
        const char *condition = heft_cli_format(cli, "__fish_seen_subcommand_from %s", name);
        print_fish_entries(cli, commands[i], condition);
        offer operands = operands_of(cli, commands[i]);
        if (operands.words[0])
            printf("complete -c heft -n '%s; and not __fish_seen_subcommand_from %s' -f -a '%s'\n",
                   condition, operands.words, operands.words);
    }
    putchar('\n');
    print_fish_entries(cli, NULL, "not __fish_use_subcommand");
}
