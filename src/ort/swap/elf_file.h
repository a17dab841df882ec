/* What a program's or a library's file says about swapping ONNX Runtime for heft. */
#ifndef HEFT_ORT_SWAP_ELF_FILE_H
#define HEFT_ORT_SWAP_ELF_FILE_H

#include <stdbool.h>

typedef struct heft_elf_facts {
    bool is_elf;     /* the rest are false unless it is */
    bool is_foreign; /* for another kind of processor, or another C library's loader */
    bool has_loader;
    bool holds_onnxruntime;
} heft_elf_facts;

/* All false for a file that cannot be read. */
heft_elf_facts heft_read_elf_facts(const char *path);

#endif
