/* What the help, the manual page and completion all say of a command. */
#ifndef HEFT_CLI_SUPPORT_ARGUMENTS_H
#define HEFT_CLI_SUPPORT_ARGUMENTS_H

#include "support/cli.h"

/* The command's own flags, then the common ones; NULL past the last. */
const heft_flag *heft_flag_at(const heft_command *command, int index);

/* An option's name as a flag has it, with hyphens for underscores. */
heft_text heft_hyphenated(const char *name);

heft_text heft_usage(const heft_command *command);

#endif
