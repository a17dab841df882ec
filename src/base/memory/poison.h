/* AddressSanitizer's marks on memory that is allocated but not to be touched. */
#ifndef HEFT_BASE_MEMORY_POISON_H
#define HEFT_BASE_MEMORY_POISON_H

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum {
    HEFT_RED_ZONE = 16
};
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
enum {
    HEFT_RED_ZONE = 0
};
#endif

#endif
