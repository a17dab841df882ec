#include "ort/pairs.h"

#include <string.h>

/* The count if it is absent. */
static size_t find(const OrtKeyValuePairs *pairs, const char *key)
{
    size_t index = 0;
    while (index < pairs->count && strcmp(pairs->keys[index], key) != 0)
        index++;
    return index;
}

static bool append(char ***list, size_t count, const char *text)
{
    char **grown = heft_realloc((void *)*list, count + 1, sizeof *grown);
    if (!grown)
        return false;
    *list = grown;
    grown[count] = heft_strdup(text);
    return grown[count] != NULL;
}

OrtStatus *heft_ort_pairs_set(OrtKeyValuePairs *pairs, const char *key, const char *value)
{
    if (!key || !key[0] || !value)
        return heft_ort_fail(ORT_INVALID_ARGUMENT, "an entry needs a key and a value");
    const size_t index = find(pairs, key);
    if (index < pairs->count)
        return heft_ort_set_text(&pairs->values[index], value);
    if (!append(&pairs->keys, index, key))
        return heft_ort_out_of_memory();
    if (!append(&pairs->values, index, value)) {
        heft_free(pairs->keys[index]);
        return heft_ort_out_of_memory();
    }
    pairs->count++;
    return NULL;
}

OrtStatus *heft_ort_pairs_set_all(OrtKeyValuePairs *pairs, const char *const *keys,
                                  const char *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        HEFT_ORT_TRY(heft_ort_pairs_set(pairs, keys[i], values[i]));
    return NULL;
}

OrtStatus *heft_ort_pairs_copy(OrtKeyValuePairs *to, const OrtKeyValuePairs *from)
{
    return heft_ort_pairs_set_all(to, (const char *const *)from->keys,
                                  (const char *const *)from->values, from->count);
}

bool heft_ort_pairs_say(const OrtKeyValuePairs *pairs, const char *key, const char *value)
{
    const char *found = heft_ort_GetKeyValue(pairs, key);
    return found && strcmp(found, value) == 0;
}

void heft_ort_pairs_clear(OrtKeyValuePairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        heft_free(pairs->keys[i]);
        heft_free(pairs->values[i]);
    }
    heft_free((void *)pairs->keys);
    heft_free((void *)pairs->values);
    *pairs = (OrtKeyValuePairs){0};
}

void heft_ort_CreateKeyValuePairs(OrtKeyValuePairs **pairs)
{
    *pairs = heft_alloc(1, sizeof **pairs);
}

void heft_ort_AddKeyValuePair(OrtKeyValuePairs *pairs, const char *key, const char *value)
{
    heft_ort_ReleaseStatus(heft_ort_pairs_set(pairs, key, value));
}

const char *heft_ort_GetKeyValue(const OrtKeyValuePairs *pairs, const char *key)
{
    const size_t index = find(pairs, key);
    return index < pairs->count ? pairs->values[index] : NULL;
}

void heft_ort_GetKeyValuePairs(const OrtKeyValuePairs *pairs, const char *const **keys,
                               const char *const **values, size_t *count)
{
    *keys = (const char *const *)pairs->keys;
    *values = (const char *const *)pairs->values;
    *count = pairs->count;
}

void heft_ort_RemoveKeyValuePair(OrtKeyValuePairs *pairs, const char *key)
{
    const size_t index = find(pairs, key);
    if (index == pairs->count)
        return;
    heft_free(pairs->keys[index]);
    heft_free(pairs->values[index]);
    pairs->count--;
    for (size_t i = index; i < pairs->count; i++) {
        pairs->keys[i] = pairs->keys[i + 1];
        pairs->values[i] = pairs->values[i + 1];
    }
}

void heft_ort_ReleaseKeyValuePairs(OrtKeyValuePairs *pairs)
{
    if (pairs)
        heft_ort_pairs_clear(pairs);
    heft_free(pairs);
}
