#include "base/checksum.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/numbers/arith.h"

enum {
    PIECE_BYTES = 256 << 10
};

typedef struct summing {
    const char *bytes;
    int64_t size;
    _Atomic uint64_t high;
    _Atomic uint64_t low;
} summing;

/* Sums come out the same in any order, and the seed ties each piece to its place. */
static void add_piece(void *argument, int64_t index, int worker)
{
    (void)worker;
    summing *self = argument;
    int64_t start = index * PIECE_BYTES;
    size_t size = (size_t)heft_min(PIECE_BYTES, self->size - start);
    XXH128_hash_t hash = XXH3_128bits_withSeed(self->bytes + start, size, (uint64_t)index);
    atomic_fetch_add(&self->high, hash.high64);
    atomic_fetch_add(&self->low, hash.low64);
}

heft_checksum heft_checksum_of(const void *bytes, size_t size, heft_share share)
{
    summing self = {bytes, (int64_t)size};
    heft_parallel_for(share, heft_ceil_div(self.size, PIECE_BYTES), add_piece, &self);
    heft_checksum result;
    snprintf(result.text, sizeof result.text, "%016" PRIx64 "%016" PRIx64, atomic_load(&self.high),
             atomic_load(&self.low));
    return result;
}
