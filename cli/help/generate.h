/* `heft --generate`: prints the manual page, or a shell's completion, from the tables of commands,
 * flags and options. */
#ifndef HEFT_CLI_HELP_GENERATE_H
#define HEFT_CLI_HELP_GENERATE_H

#include "support/cli.h"

typedef void heft_generator(heft_cli *cli, const heft_command *const *commands, int count);

heft_generator heft_print_manual;
heft_generator heft_print_bash_completion;
heft_generator heft_print_zsh_completion;
heft_generator heft_print_fish_completion;

#endif
