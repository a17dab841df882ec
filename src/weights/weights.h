/* Constants repacked for kernels. A model has one cache of them, which all its plans share.
 * The caller keeps two threads from using a cache at once. On the host, caches share those packings
 * whose bytes are equal, through shared.h, so nothing may write to one once it is filled.
 *
 * A model should hold each weight once. So where a packing only permutes its source, the kernel
 * gives the cache the inverse, and the cache frees the source's pages. If a later plan needs the
 * source, it is written back at the same address, so no array that refers to it has to change.
 *
 * This happens only to an operator's `weight_inputs`. While a plan is decided, their elements may
 * be read only by a packing's `fill`, or after heft_restore_original. */
#ifndef HEFT_WEIGHTS_WEIGHTS_H
#define HEFT_WEIGHTS_WEIGHTS_H

#include "base/threads/pool.h"
#include "devices/device.h"
#include "weights/originals.h"

typedef struct heft_weights heft_weights;

typedef struct heft_packing {
    const heft_array *source; /* a constant, so perhaps strided and unaligned */

    /* With the source's elements, these two and `version` determine the packed bytes, in any
     * process, since plan files keep them. Neither they nor the bytes may hold an address. */
    const char *format; /* a static string, such as "simd.panels" */
    int64_t numbers[4]; /* a panel's width, say */

    size_t bytes;
    void (*fill)(const struct heft_packing *packing, void *packed);
    const void *argument; /* for `fill` */

    const heft_device *device; /* where the bytes go once `fill` has written them; or NULL */
    int version;               /* of the format; raise it when `fill` starts to write other bytes */
} heft_packing;

/* The cache's link to the model's files and to a plan file. Either function may be NULL. */
typedef struct heft_weight_supply {
    heft_share share;
    void *user;

    /* The bytes that `fill` would write, aligned and outlasting the cache; or NULL. */
    const void *(*find)(void *user, const heft_packing *packing);

    /* Told that the source has been packed, and may never be read again. */
    void (*let_go)(void *user, const heft_array *source);
} heft_weight_supply;

heft_weights *heft_weights_create(void);
void heft_weights_destroy(heft_weights *weights); /* accepts NULL */
void heft_weights_set_supply(heft_weights *weights, const heft_weight_supply *supply);

/* Shows what the cache has packed for the host, oldest first. They have no `fill` or `argument`. */
typedef void heft_packing_visitor(void *user, const heft_packing *packing, const void *packed);
void heft_weights_visit(const heft_weights *weights, heft_packing_visitor *visit, void *user);

/* Gives aligned memory with the packed bytes, calling `fill` unless the cache has them. */
heft_status heft_pack(heft_weights *weights, const heft_packing *packing, const void **packed,
                      heft_error *error);

/* The size of what heft_pack gave; 0 for NULL, and for what the supply found. */
size_t heft_packed_bytes(heft_weights *weights, const void *packed);

/* Gives back what heft_pack gave. Accepts NULL. */
void heft_unpack(heft_weights *weights, const void *packed);

/* ---- The originals ---- */

/* How to get a source back from what heft_pack made of it. */
typedef struct heft_inverse {
    heft_array source;
    const void *packed[2]; /* the second may be NULL */

    /* Writes every element of the source, bit for bit. */
    void (*restore)(const struct heft_inverse *inverse);
    const void *argument; /* for `restore`; it is copied */
    size_t argument_size;
} heft_inverse;

/* Frees the source's pages, unless something else needs them. The packings then last until it is
 * restored. */
void heft_drop_original(heft_weights *weights, const heft_inverse *inverse);

/* Makes the constant's elements valid, until it is next packed. */
void heft_restore_original(heft_weights *weights, const heft_array *constant);

/* Makes them valid permanently, because a step reads them in each run. */
void heft_keep_original(heft_weights *weights, const heft_array *constant);

/* Makes every constant valid. None is dropped until every pin has been undone. */
void heft_pin_originals(heft_weights *weights);
void heft_unpin_originals(heft_weights *weights);

/* What may be dropped, which is nothing at first. Add to it only while the originals are pinned. */
heft_originals *heft_weights_originals(heft_weights *weights);

/* Must come before an arena that holds constants is released. */
void heft_forget_originals(heft_weights *weights, const heft_arena *arena);

#endif
