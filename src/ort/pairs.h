/* Texts by name, in the order in which they were added. A zeroed list is empty. */
#ifndef HEFT_ORT_PAIRS_H
#define HEFT_ORT_PAIRS_H

#include "ort/status.h"

struct OrtKeyValuePairs {
    char **keys;
    char **values;
    size_t count;
};

/* Each adds or replaces, with copies. */
OrtStatus *heft_ort_pairs_set(OrtKeyValuePairs *pairs, const char *key, const char *value);
OrtStatus *heft_ort_pairs_set_all(OrtKeyValuePairs *pairs, const char *const *keys,
                                  const char *const *values, size_t count);
OrtStatus *heft_ort_pairs_copy(OrtKeyValuePairs *to, const OrtKeyValuePairs *from);

bool heft_ort_pairs_say(const OrtKeyValuePairs *pairs, const char *key, const char *value);
void heft_ort_pairs_clear(OrtKeyValuePairs *pairs);

#endif
