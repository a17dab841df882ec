/* The packed weights of the whole process, by their contents, so that models with equal weights
 * hold them once. Only the bytes are compared, so it does not matter where they came from or under
 * which options. Any thread may call these. */
#ifndef HEFT_WEIGHTS_SHARED_H
#define HEFT_WEIGHTS_SHARED_H

#include "base/memory/slabs.h"
#include "base/table.h"

typedef struct heft_shared_piece heft_shared_piece;

/* Finds a piece with the same bytes as `piece`, and puts it in `piece`'s place. If there is none,
 * `piece` is offered to later callers, and must not change any more. A piece whose address is a key
 * of `held` is passed over.
 *
 * NULL, with nothing changed, if the piece is too small to be worth it or memory runs out. */
heft_shared_piece *heft_share_piece(heft_piece *piece, const heft_table *held);

/* Whether the caller was the piece's last user, and so must free it. Accepts NULL, which has no
 * other user. */
bool heft_stop_sharing(heft_shared_piece *shared);

#endif
