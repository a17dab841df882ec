/* Which stored rows this build can never use. */
#ifndef HEFT_CLI_SUPPORT_STALE_H
#define HEFT_CLI_SUPPORT_STALE_H

#include "support/cli.h"

/* Whether the row names a kernel that is unknown, or another version of it or of its engine. An
 * engine whose library is missing is taken to have the right version. */
bool heft_row_is_stale(heft_cli *cli, const heft_row *row);

#endif
