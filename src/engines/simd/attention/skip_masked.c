/* Attention that never reads a key or value that the mask hides. The fast methods add the mask and
 * multiply by weights of zero, which lets a hidden NaN or infinity through. */
#include "engines/simd/attention/attention.h"

#include <float.h>

static float element(heft_matrix_view sheet, int64_t row, int64_t column)
{
    return sheet.data[row * sheet.row + column * sheet.column];
}

static bool hides_some_but_not_all(const heft_head *head, int64_t query)
{
    bool hides = false;
    bool shows = false;
    for (int64_t key = 0; key < head->keys; key++) {
        hides |= heft_mask_hides(element(head->mask, query, key));
        shows |= heft_mask_shows(element(head->mask, query, key));
    }
    return hides && shows;
}

static float score_of(const heft_head *head, int64_t query, int64_t key)
{
    float sum = 0;
    for (int64_t i = 0; i < head->depth; i++)
        sum += element(head->query, query, i) * head->scale * element(head->key, key, i);
    return sum + element(head->mask, query, key);
}

/* The sums are relative to the highest score so far. */
static void attend(const heft_head *head, int64_t query, float *mixed)
{
    float peak = -FLT_MAX;
    float sum = 0;
    memset(mixed, 0, (size_t)head->width * sizeof *mixed);
    for (int64_t key = 0; key < head->keys; key++) {
        if (heft_mask_hides(element(head->mask, query, key)))
            continue;
        float score = score_of(head, query, key);
        float shrinkage = score > peak ? expf(peak - score) : 1;
        peak = fmaxf(peak, score);
        float weight = expf(score - peak);
        sum = sum * shrinkage + weight;
        for (int64_t i = 0; i < head->width; i++)
            mixed[i] = mixed[i] * shrinkage + weight * element(head->value, key, i);
    }
    heft_write_attended(head, query, mixed, sum);
}

void HEFT_SIMD(attend_to_visible)(const heft_head *head, float *scratch)
{
    for (int64_t query = 0; query < head->queries; query++)
        if (hides_some_but_not_all(head, query))
            attend(head, query, scratch);
}
