/* What this machine's processor is and has. */
#ifndef HEFT_BASE_SYSTEM_CPU_H
#define HEFT_BASE_SYSTEM_CPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From worst to best. */
typedef enum heft_isa {
    HEFT_ISA_GENERIC,
    HEFT_ISA_NEON,
    HEFT_ISA_AVX2,   /* with FMA and F16C */
    HEFT_ISA_AVX512, /* F, DQ, BW and VL */
    HEFT_ISA_COUNT
} heft_isa;

extern const char *const heft_isa_names[HEFT_ISA_COUNT];

const char *heft_isa_name(heft_isa isa);
bool heft_isa_present(heft_isa isa);
heft_isa heft_isa_best(void);

/* Instructions that sum products of narrow numbers: AVX-512 VNNI or NEON's, and AVX-512 BF16. */
bool heft_cpu_has_integer_dots(void);
bool heft_cpu_has_bfloat_dots(void);

/* Whether only one of the vector units multiplies integers, as on AMD's Zen and Zen 2. */
bool heft_cpu_has_one_integer_multiplier(void);

/* Whether vector additions have units of their own beside the multipliers, as on AMD's cores. Tests
 * may overrule the answer, before any other thread asks. */
bool heft_cpu_has_separate_adders(void);
void heft_cpu_assume_separate_adders(void);

typedef struct heft_cpu {
    char model[96];
    int usable_cores; /* the smaller of the affinity mask and the cgroup quota */
    size_t l1_bytes;  /* data cache of one core */
    size_t l2_bytes;
    size_t l3_bytes; /* 0 if there is none */
} heft_cpu;

/* Found on first use. */
const heft_cpu *heft_cpu_info(void);

#endif
