#include "support/classes.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/report.h"

/* ---- Which output ---- */

/* Whether it is floats along one axis. */
static bool is_vector(const heft_array *array)
{
    if (!heft_type_is(array->type, HEFT_FLOATS))
        return false;
    int64_t count = heft_array_count(array);
    for (int axis = 0; axis < array->rank; axis++)
        if (array->dims[axis] == count)
            return count >= 2 && count <= INT_MAX;
    return false;
}

/* NULL unless that output is a vector. */
static const heft_result *find_vector(const heft_results *results, const char *name)
{
    for (const heft_result *each = results->items; each < results->items + results->count; each++)
        if (strcmp(each->name, name) == 0 && is_vector(&each->array))
            return each;
    return NULL;
}

static bool sum_to_one(const heft_array *scores)
{
    double total = 0;
    int64_t count = heft_array_count(scores);
    for (int64_t i = 0; i < count; i++) {
        if (heft_get(scores, i) < 0)
            return false;
        total += heft_get(scores, i);
    }
    return fabs(total - 1) < (heft_type_bits(scores->type) < 32 ? 1e-2 : 1e-4);
}

static bool looks_like_scores(const heft_cli *cli, size_t output, const heft_result *vector)
{
    static const char *const words[] = {"logit", "prob", "softmax"};
    for (int i = 0; i < HEFT_COUNT(words); i++)
        if (strcasestr(vector->name, words[i]))
            return true;
    return heft_model_output_comes_from(cli->model, output, "Softmax") ||
           heft_model_output_comes_from(cli->model, output, "LogSoftmax") ||
           sum_to_one(&vector->array);
}

static heft_status take_output(heft_cli *cli, size_t output, const heft_result *vector,
                               heft_classes *classes)
{
    *classes = (heft_classes){
        .output = heft_model_output(cli->model, output)->name,
        .count = (int)heft_array_count(&vector->array),
        .are_probabilities = heft_model_output_comes_from(cli->model, output, "Softmax") ||
                             heft_model_output_comes_from(cli->model, output, "Sigmoid"),
    };
    return heft_labels_find(cli, classes->count, &classes->labels);
}

static heft_status judge_only_output(heft_cli *cli, const heft_results *results, bool is_asked_for,
                                     heft_classes *classes)
{
    const heft_result *vector = find_vector(results, heft_model_output(cli->model, 0)->name);
    if (!vector)
        return HEFT_OK;
    HEFT_TRY(take_output(cli, 0, vector, classes));
    if (is_asked_for || classes->labels.count > 0 || looks_like_scores(cli, 0, vector))
        return HEFT_OK;
    heft_cli_note("if output '%s' has a score for each class, --top 5 shows the best",
                  vector->name);
    *classes = (heft_classes){0};
    return HEFT_OK;
}

heft_status heft_classes_find(heft_cli *cli, const heft_results *results, bool is_asked_for,
                              heft_classes *classes)
{
    *classes = (heft_classes){0};
    size_t count = heft_model_output_count(cli->model);
    if (count == 1)
        return judge_only_output(cli, results, is_asked_for, classes);
    /* One vector among several outputs may well be a detector's, with a score for each box. */
    for (size_t i = 0; is_asked_for && i < count; i++) {
        const heft_result *vector = find_vector(results, heft_model_output(cli->model, i)->name);
        if (vector && looks_like_scores(cli, i, vector))
            return take_output(cli, i, vector, classes);
    }
    return HEFT_OK;
}

const heft_result *heft_classes_scores(const heft_classes *classes, const heft_results *results)
{
    const heft_result *vector = classes->output ? find_vector(results, classes->output) : NULL;
    return vector && heft_array_count(&vector->array) == classes->count ? vector : NULL;
}

/* ---- Ranking ---- */

typedef struct ranked_class {
    int index;
    double score;
} ranked_class;

/* The classes are in order, so the first score is the largest. */
static void apply_softmax(ranked_class *classes, int count)
{
    double largest = classes[0].score;
    double total = 0;
    for (int i = 0; i < count; i++) {
        classes[i].score = exp(classes[i].score - largest);
        total += classes[i].score;
    }
    for (int i = 0; i < count; i++)
        classes[i].score /= total;
}

/* Best first, NaN last, and ties by index. */
static int compare_classes(const void *first, const void *second)
{
    const ranked_class *a = first;
    const ranked_class *b = second;
    double x = isnan(a->score) ? -INFINITY : a->score;
    double y = isnan(b->score) ? -INFINITY : b->score;
    return x != y ? (x < y) - (x > y) : a->index - b->index;
}

json_t *heft_classes_rank(const heft_classes *classes, const heft_array *scores, int count)
{
    ranked_class *ranked = heft_cli_need(heft_alloc((size_t)classes->count, sizeof *ranked));
    for (int i = 0; i < classes->count; i++)
        ranked[i] = (ranked_class){i, heft_get(scores, i)};
    qsort(ranked, (size_t)classes->count, sizeof *ranked, compare_classes);
    if (!classes->are_probabilities && !sum_to_one(scores))
        apply_softmax(ranked, classes->count);

    const heft_words *labels = &classes->labels;
    json_t *top = json_array();
    for (int i = 0; i < heft_min(count, classes->count); i++) {
        int index = ranked[i].index;
        json_t *label = heft_report_text(index < labels->count ? labels->items[index] : NULL);
        json_array_append_new(top, json_pack("{si so so}", "index", index, "label", label, "score",
                                             heft_report_number(ranked[i].score)));
    }
    heft_free(ranked);
    return top;
}
