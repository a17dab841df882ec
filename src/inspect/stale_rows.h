/* Which stored rows this build can never use. */
#ifndef HEFT_INSPECT_STALE_ROWS_H
#define HEFT_INSPECT_STALE_ROWS_H

#include "select/store/row.h"

/* Whether the row names a kernel that is unknown, or another version of it or of its engine. An
 * engine whose library is missing is taken to have the right version. If memory runs out, the
 * row counts as current. */
bool heft_row_is_stale(const heft_row *row, heft_arena *arena);

#endif
