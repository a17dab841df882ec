#include "base/memory/slabs.h"

#include <stdatomic.h>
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
    atomic_int references; /* one for each piece, and one while it is a set's current slab */
} heft_slab;

static heft_slab *create_slab(int64_t bytes)
{
    heft_slab *slab = heft_alloc(1, sizeof *slab);
    if (!slab)
        return NULL;
    slab->capacity = heft_max(heft_round_up(bytes, HEFT_HUGE_PAGE), SLAB_BYTES);
    slab->references = 1;
    slab->data = heft_alloc_data((size_t)slab->capacity);
    if (slab->data)
        return slab;
    heft_free(slab);
    return NULL;
}

static void release_slab(heft_slab *slab)
{
    if (--slab->references > 0)
        return;
    heft_free(slab->data);
    heft_free(slab);
}

static void set_current(heft_slabs *slabs, heft_slab *slab)
{
    if (slabs->current)
        release_slab(slabs->current);
    slabs->current = slab;
    slabs->pieces_in_current = 0;
}

static int64_t padded_size(size_t bytes)
{
    return heft_round_up(heft_max((int64_t)bytes, 1), HEFT_ALIGNMENT);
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
    int64_t padded = padded_size(bytes);
    heft_slab *slab = slabs->current;
    if (!slab || padded > slab->capacity - slab->used) {
        slab = create_slab(padded);
        if (!slab)
            return (heft_piece){NULL};
        set_current(slabs, slab);
    }
    heft_piece piece = {slab->data + slab->used, bytes, slab};
    slab->used += padded;
    slab->references++;
    slabs->pieces_in_current++;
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

void heft_piece_free(heft_piece piece)
{
    if (!piece.slab) {
        heft_free(piece.data);
        return;
    }
    if (piece.slab->references > 1)
        release_pages(piece);
    release_slab(piece.slab);
}

void heft_slabs_disown(heft_slabs *slabs, heft_piece piece)
{
    slabs->bytes_in_use -= piece.bytes;
    if (piece.slab && piece.slab == slabs->current && --slabs->pieces_in_current == 0)
        set_current(slabs, NULL);
}

static bool was_cut_last(const heft_slabs *slabs, heft_piece piece)
{
    const heft_slab *slab = slabs->current;
    return slab && piece.slab == slab &&
           (char *)piece.data + padded_size(piece.bytes) == slab->data + slab->used;
}

/* Only whole huge pages go back to the system, so that the one in use is not split. */
static void rewind_over(heft_piece piece)
{
    heft_slab *slab = piece.slab;
    slab->used -= padded_size(piece.bytes);
    int64_t kept = heft_round_up(slab->used, HEFT_HUGE_PAGE);
    if (kept < slab->touched)
        madvise(slab->data + kept, (size_t)(slab->touched - kept), MADV_DONTNEED);
    slab->touched = kept;
    release_slab(slab);
}

void heft_slabs_give_back(heft_slabs *slabs, heft_piece piece)
{
    heft_slabs_disown(slabs, piece);
    if (was_cut_last(slabs, piece))
        rewind_over(piece);
    else
        heft_piece_free(piece);
}
