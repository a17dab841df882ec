/* Checksums of large things, at the speed of memory. Plan files hold them, so they never change. */
#ifndef HEFT_BASE_CHECKSUM_H
#define HEFT_BASE_CHECKSUM_H

#include <stddef.h>

#include "base/threads/pool.h"

typedef struct heft_checksum {
    char text[33]; /* 128 bits, in hexadecimal */
} heft_checksum;

heft_checksum heft_checksum_of(const void *bytes, size_t size, heft_share share);

#endif
