#include "base/numbers/precision.h"

#include <stddef.h>

const char *const heft_precision_names[] = {"model", "tf32", "bf16", "fp16", "int16", "int8", NULL};
