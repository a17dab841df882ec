#include "weights/weights.h"

#include <assert.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory/alloc.h"
#include "base/memory/budget.h"
#include "base/memory/slabs.h"
#include "base/numbers/arith.h"
#include "base/table.h"
#include "weights/shared.h"

/* Zeroed before it is filled, so that it can be compared as bytes. */
typedef struct packing_key {
    heft_array source;
    uint64_t format;
    int64_t numbers[4];
    size_t bytes;
} packing_key;

typedef struct entry {
    struct entry *older;
    struct entry *newer;
    int users;
    packing_key key;
    const char *format;
    int version;
    void *data; /* the piece's, or a device's memory */
    heft_piece piece;
    heft_shared_piece *shared; /* may be NULL */
    bool borrows;              /* whether the piece is from another cache's slabs */
    heft_charge charge;
} entry;

struct heft_weights {
    heft_table by_key;
    heft_table by_address;
    entry *oldest;
    entry *newest;
    heft_slabs slabs;
    heft_weight_supply supply;
    heft_originals originals;
    int pins;
};

/* An original whose pages have been freed. */
typedef struct heft_dropped {
    struct heft_dropped *next;
    heft_byte_range range;
    heft_inverse inverse;
    max_align_t argument[];
} heft_dropped;

heft_weights *heft_weights_create(void)
{
    heft_weights *weights = heft_alloc(1, sizeof *weights);
    if (weights)
        weights->supply.share.threads = 1;
    return weights;
}

void heft_weights_set_supply(heft_weights *weights, const heft_weight_supply *supply)
{
    weights->supply = *supply;
}

static packing_key key_of(const heft_packing *packing)
{
    const heft_array *source = packing->source;
    packing_key key;
    memset(&key, 0, sizeof key);
    key.source.type = source->type;
    key.source.data = source->data;
    key.source.device = packing->device;
    heft_set_shape(&key.source, source->rank, source->dims);
    memcpy(key.source.strides, source->strides, (size_t)source->rank * sizeof(int64_t));
    key.format = XXH3_64bits(packing->format, strlen(packing->format));
    memcpy(key.numbers, packing->numbers, sizeof key.numbers);
    key.bytes = packing->bytes;
    return key;
}

static entry *find_by_address(const heft_weights *weights, const void *data)
{
    return heft_table_get(&weights->by_address, (const void *)&data, sizeof data);
}

static heft_status fill_on_device(const heft_packing *packing, void **data, heft_error *error)
{
    const heft_device *device = packing->device;
    void *filled = heft_alloc_data(packing->bytes);
    if (!filled)
        return heft_out_of_memory(error);
    heft_status status = heft_device_allocate(device, packing->bytes, data, error);
    if (status == HEFT_OK) {
        packing->fill(packing, filled);
        status = heft_device_transfer(device, HEFT_TO_DEVICE, *data, filled, packing->bytes, error);
    }
    if (status != HEFT_OK)
        heft_device_free(device, *data);
    heft_free(filled);
    return status;
}

static heft_status fill_on_host(heft_weights *weights, const heft_packing *packing, entry *added,
                                heft_error *error)
{
    if (!heft_charge_take(&added->charge, packing->bytes))
        return heft_out_of_memory(error);
    heft_piece own = heft_slabs_take(&weights->slabs, packing->bytes, weights->supply.share);
    if (!own.data)
        return heft_out_of_memory(error);
    packing->fill(packing, own.data);

    /* Entries are found by address, so two of one cache may not share a piece. */
    added->piece = own;
    added->shared = heft_share_piece(&added->piece, &weights->by_address);
    added->data = added->piece.data;
    added->borrows = added->data != own.data;
    if (added->borrows)
        heft_slabs_give_back(&weights->slabs, own);
    return HEFT_OK;
}

static void release_piece(heft_weights *weights, const entry *released)
{
    /* Disowned first, since another user may free the piece as soon as this one has left. */
    if (!released->borrows)
        heft_slabs_disown(&weights->slabs, released->piece);
    if (heft_stop_sharing(released->shared))
        heft_piece_free(released->piece);
}

static heft_status fill(heft_weights *weights, const heft_packing *packing, entry *added,
                        heft_error *error)
{
    const heft_weight_supply *supply = &weights->supply;
    heft_restore_original(weights, packing->source);
    if (packing->device)
        HEFT_TRY(fill_on_device(packing, &added->data, error));
    else
        HEFT_TRY(fill_on_host(weights, packing, added, error));
    if (supply->let_go)
        supply->let_go(supply->user, packing->source);
    return HEFT_OK;
}

/* Room is made first, so that nothing can fail once the bytes are packed. */
static heft_status add_entry(heft_weights *weights, const heft_packing *packing, entry **result,
                             heft_error *error)
{
    if (!heft_table_make_room(&weights->by_key) || !heft_table_make_room(&weights->by_address))
        return heft_out_of_memory(error);
    entry *added = heft_alloc(1, sizeof *added);
    if (!added)
        return heft_out_of_memory(error);
    heft_status status = fill(weights, packing, added, error);
    if (status != HEFT_OK) {
        heft_charge_release(added->charge);
        heft_free(added);
        return status;
    }
    added->key = key_of(packing);
    added->format = packing->format;
    added->version = packing->version;
    added->older = weights->newest;
    *(added->older ? &added->older->newer : &weights->oldest) = added;
    weights->newest = added;
    heft_table_put(&weights->by_key, &added->key, sizeof added->key, added);
    heft_table_put(&weights->by_address, (const void *)&added->data, sizeof added->data, added);
    assert(weights->by_key.count == weights->by_address.count);
    *result = added;
    return HEFT_OK;
}

heft_status heft_pack(heft_weights *weights, const heft_packing *packing, const void **packed,
                      heft_error *error)
{
    packing_key key = key_of(packing);
    entry *found = heft_table_get(&weights->by_key, &key, sizeof key);
    const heft_weight_supply *supply = &weights->supply;
    if (!found && supply->find && !packing->device) {
        *packed = supply->find(supply->user, packing);
        if (*packed)
            return HEFT_OK;
    }
    if (!found)
        HEFT_TRY(add_entry(weights, packing, &found, error));
    found->users++;
    *packed = found->data;
    return HEFT_OK;
}

size_t heft_packed_bytes(heft_weights *weights, const void *packed)
{
    const entry *found = find_by_address(weights, packed);
    return found ? found->key.bytes : 0;
}

void heft_unpack(heft_weights *weights, const void *packed)
{
    if (!packed)
        return;
    entry *found = find_by_address(weights, packed); /* NULL for bytes from the supply */
    assert(!found || found->users > 0);
    if (!found || --found->users > 0)
        return;
    heft_table_remove(&weights->by_key, &found->key, sizeof found->key);
    heft_table_remove(&weights->by_address, (const void *)&packed, sizeof packed);
    *(found->older ? &found->older->newer : &weights->oldest) = found->newer;
    *(found->newer ? &found->newer->older : &weights->newest) = found->older;
    if (found->key.source.device)
        heft_device_free(found->key.source.device, found->data);
    else
        release_piece(weights, found);
    heft_charge_release(found->charge);
    heft_free(found);
}

void heft_weights_visit(const heft_weights *weights, heft_packing_visitor *visit, void *user)
{
    for (const entry *each = weights->oldest; each; each = each->newer) {
        if (each->key.source.device)
            continue;
        heft_packing packing = {&each->key.source, each->format, .bytes = each->key.bytes,
                                .version = each->version};
        memcpy(packing.numbers, each->key.numbers, sizeof packing.numbers);
        visit(user, &packing, each->data);
    }
}

/* ---- The originals ---- */

static bool overlaps_dropped(const heft_original *original, heft_byte_range range)
{
    for (const heft_dropped *each = original->dropped; each; each = each->next)
        if (heft_ranges_overlap(each->range, range))
            return true;
    return false;
}

void heft_drop_original(heft_weights *weights, const heft_inverse *inverse)
{
    heft_byte_range range = heft_bytes_of(&inverse->source);
    heft_original *original = heft_originals_find(&weights->originals, range);
    if (weights->pins > 0 || !original || original->needed ||
        !heft_fills_its_range(&inverse->source) || overlaps_dropped(original, range))
        return;
    assert(inverse->restore && inverse->packed[0]);
    heft_dropped *dropped = heft_alloc(1, sizeof *dropped + inverse->argument_size);
    if (!dropped)
        return;
    *dropped = (heft_dropped){original->dropped, range, *inverse};
    if (inverse->argument)
        dropped->inverse.argument =
            memcpy(dropped->argument, inverse->argument, inverse->argument_size);
    original->dropped = dropped;
    for (int i = 0; i < HEFT_COUNT(inverse->packed); i++) {
        entry *found = inverse->packed[i] ? find_by_address(weights, inverse->packed[i]) : NULL;
        if (found)
            found->users++;
    }
    heft_discard_pages(range);
}

/* Ends a drop: unlinks it, writes the source back if `restores`, and releases its packings. */
static void take_back(heft_weights *weights, heft_dropped **link, bool restores)
{
    heft_dropped *dropped = *link;
    *link = dropped->next;
    heft_reuse_pages(dropped->range);
    if (restores)
        dropped->inverse.restore(&dropped->inverse);
    for (int i = 0; i < HEFT_COUNT(dropped->inverse.packed); i++)
        heft_unpack(weights, dropped->inverse.packed[i]);
    heft_free(dropped);
}

static void take_all_back(heft_weights *weights, heft_original *original, bool restores)
{
    while (original->dropped)
        take_back(weights, &original->dropped, restores);
}

void heft_restore_original(heft_weights *weights, const heft_array *constant)
{
    heft_byte_range range = heft_bytes_of(constant);
    heft_original *original = heft_originals_find(&weights->originals, range);
    if (!original)
        return;
    for (heft_dropped **link = &original->dropped; *link;) {
        if (heft_ranges_overlap((*link)->range, range))
            take_back(weights, link, true);
        else
            link = &(*link)->next;
    }
}

void heft_keep_original(heft_weights *weights, const heft_array *constant)
{
    heft_original *original = heft_originals_find(&weights->originals, heft_bytes_of(constant));
    if (!original)
        return;
    original->needed = true;
    take_all_back(weights, original, true);
}

void heft_pin_originals(heft_weights *weights)
{
    weights->pins++;
    for (size_t i = 0; i < weights->originals.count; i++)
        take_all_back(weights, &weights->originals.items[i], true);
}

void heft_unpin_originals(heft_weights *weights)
{
    assert(weights->pins > 0);
    weights->pins--;
}

heft_originals *heft_weights_originals(heft_weights *weights)
{
    return &weights->originals;
}

void heft_forget_originals(heft_weights *weights, const heft_arena *arena)
{
    heft_originals *originals = &weights->originals;
    size_t kept = 0;
    for (size_t i = 0; i < originals->count; i++) {
        if (heft_arena_contains(arena, originals->items[i].range.start))
            take_all_back(weights, &originals->items[i], false);
        else
            originals->items[kept++] = originals->items[i];
    }
    originals->count = kept;
}

void heft_weights_destroy(heft_weights *weights)
{
    if (!weights)
        return;
    for (size_t i = 0; i < weights->originals.count; i++)
        take_all_back(weights, &weights->originals.items[i], false);
    heft_originals_release(&weights->originals);
    heft_table_release(&weights->by_key);
    heft_table_release(&weights->by_address);
    heft_free(weights);
}
