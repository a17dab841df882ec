#include "base/memory/slabs.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"

enum {
    SLAB_BYTES = 64 << 20,        /* of addresses; only the part in use takes memory */
    WORTH_A_HUGE_PAGE = 512 << 10 /* a model with less than this is better off without one */
};

typedef struct heft_slab {
    char *data;
    int64_t used;
    int64_t touched;
    int64_t capacity;
    int pieces;
} heft_slab;

static heft_slab *create_slab(int64_t bytes)
{
    heft_slab *slab = heft_alloc(1, sizeof *slab);
    if (!slab)
        return NULL;
    slab->capacity = heft_max(heft_round_up(bytes, HEFT_HUGE_PAGE), SLAB_BYTES);
    slab->data = heft_alloc_data((size_t)slab->capacity);
    if (slab->data)
        return slab;
    heft_free(slab);
    return NULL;
}

static void touch_page(void *first, int64_t index, int worker)
{
    (void)worker;
    ((char *)first)[index * HEFT_HUGE_PAGE] = 0;
}

/* When several threads fault on the same new huge page, the kernel clears a page for each and keeps
 * one. So the pages are touched beforehand, each by one thread, and enough at once to keep all the
 * threads busy. */
static void touch_used_pages(heft_slab *slab, heft_share share)
{
    if (slab->used <= slab->touched)
        return;
    int64_t needed = heft_ceil_div(slab->used - slab->touched, HEFT_HUGE_PAGE);
    int64_t ahead = heft_min(share.threads - 1, slab->touched / HEFT_HUGE_PAGE / 4);
    int64_t left = (slab->capacity - slab->touched) / HEFT_HUGE_PAGE;
    int64_t pages = heft_min(heft_round_up(needed, ahead + 1), left);
    heft_parallel_for(share, pages, touch_page, slab->data + slab->touched);
    slab->touched += pages * HEFT_HUGE_PAGE;
}

static heft_piece cut(heft_slabs *slabs, size_t bytes, heft_share share)
{
    int64_t padded = heft_round_up(heft_max((int64_t)bytes, 1), HEFT_ALIGNMENT);
    heft_slab *slab = slabs->current;
    if (!slab || padded > slab->capacity - slab->used)
        slab = create_slab(padded);
    if (!slab)
        return (heft_piece){NULL};
    slabs->current = slab;
    heft_piece piece = {slab->data + slab->used, bytes, slab};
    slab->used += padded;
    slab->pieces++;
    touch_used_pages(slab, share);
    return piece;
}

heft_piece heft_slabs_take(heft_slabs *slabs, size_t bytes, heft_share share)
{
    bool alone = slabs->bytes_in_use + bytes < WORTH_A_HUGE_PAGE;
    heft_piece piece =
        alone ? (heft_piece){heft_alloc_data(bytes), bytes} : cut(slabs, bytes, share);
    if (piece.data)
        slabs->bytes_in_use += bytes;
    return piece;
}

/* Its place is not used again, but its memory goes back to the system. */
static void release_pages(heft_piece piece)
{
    int64_t page = sysconf(_SC_PAGESIZE);
    int64_t offset = (char *)piece.data - piece.slab->data;
    int64_t start = heft_round_up(offset, page);
    int64_t end = (offset + (int64_t)piece.bytes) / page * page;
    if (start < end)
        madvise(piece.slab->data + start, (size_t)(end - start), MADV_DONTNEED);
}

void heft_slabs_give_back(heft_slabs *slabs, heft_piece piece)
{
    slabs->bytes_in_use -= piece.bytes;
    if (!piece.slab) {
        heft_free(piece.data);
    } else if (--piece.slab->pieces > 0) {
        release_pages(piece);
    } else {
        if (slabs->current == piece.slab)
            slabs->current = NULL;
        heft_free(piece.slab->data);
        heft_free(piece.slab);
    }
}
