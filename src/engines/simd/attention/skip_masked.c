/* Attention that never reads a key or value that is hidden. The fast methods add the mask and
 * multiply by weights of zero, which lets a hidden NaN or infinity through. */
#include "engines/simd/attention/attention.h"

static float cached(heft_cache_view view, int64_t row, int64_t column)
{
    const void *at = heft_cache_moved(view, row * view.row + column * view.column).data;
    return view.has_halves ? vec_load_half_up_to(at, 1)[0] : *(const float *)at;
}

static float addend(const heft_head *head, int64_t query, int64_t key)
{
    const heft_matrix_view mask = head->mask;
    return mask.data ? mask.data[query * mask.row + key * mask.column] : 0;
}

static float score_of(const heft_head *head, int64_t query, int64_t key)
{
    const float *from = head->query.data + query * head->query.row;
    float sum = 0;
    for (int64_t i = 0; i < head->depth; i++)
        sum += from[i * head->query.column] * head->scale * cached(head->key, key, i);
    if (head->softcap > 0)
        sum = tanhf(sum / head->softcap) * head->softcap;
    return sum + addend(head, query, key);
}

static void attend(const heft_head *head, int64_t query, bool shows_any, float *mixed)
{
    const heft_key_range seen = heft_keys_of_query(head, query);
    heft_weighing so_far = heft_start_weighing(head->sink);
    memset(mixed, 0, (size_t)head->width * sizeof *mixed);
    for (int64_t key = seen.first; key < seen.end; key++) {
        const float mask = addend(head, query, key);
        if (shows_any ? heft_mask_hides(mask) : mask == -INFINITY)
            continue;
        float score = score_of(head, query, key);
        float shrinkage = score > so_far.peak ? expf(so_far.peak - score) : 1;
        so_far.peak = fmaxf(so_far.peak, score);
        float weight = expf(score - so_far.peak);
        so_far.sum = so_far.sum * shrinkage + weight;
        for (int64_t i = 0; i < head->width; i++)
            mixed[i] = mixed[i] * shrinkage + weight * cached(head->value, key, i);
    }
    heft_write_attended(head, query, mixed, so_far.sum);
}

void HEFT_SIMD(attend_to_visible)(const heft_head *head, float *scratch)
{
    for (int64_t query = 0; query < head->queries; query++) {
        const heft_key_range seen = heft_keys_of_query(head, query);
        bool hides = seen.end - seen.first < head->keys || head->keys == 0;
        bool shows = false;
        for (int64_t key = seen.first; key < seen.end; key++) {
            hides |= heft_mask_hides(addend(head, query, key));
            shows |= heft_mask_shows(addend(head, query, key));
        }
        if (hides && (shows || head->zeroes_starved))
            attend(head, query, shows, scratch);
    }
}
