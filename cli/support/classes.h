/* Tells a classifier from other models, and ranks its scores. */
#ifndef HEFT_CLI_SUPPORT_CLASSES_H
#define HEFT_CLI_SUPPORT_CLASSES_H

#include "support/results.h"

typedef struct heft_classes {
    const char *output; /* the one that holds the scores; NULL if the model is no classifier */
    int count;
    bool
        are_probabilities; /* whatever they sum to, since the model's last operator makes them so */
    heft_words labels;
} heft_classes;

/* Judges the model by one picture's results. An embedding or a box has the same shape as a
 * classifier's scores, so it takes a further sign, of which `is_asked_for` is one. */
heft_status heft_classes_find(heft_cli *cli, const heft_results *results, bool is_asked_for,
                              heft_classes *classes);

/* The result that holds a score for each class; NULL if none does. */
const heft_result *heft_classes_scores(const heft_classes *classes, const heft_results *results);

/* The `count` likeliest classes, as objects with an index, a label and a probability. */
json_t *heft_classes_rank(const heft_classes *classes, const heft_array *scores, int count);

/* The names in --labels or beside the model, if any. An entry is NULL for a class without one. */
heft_status heft_labels_find(heft_cli *cli, int classes, heft_words *labels);

#endif
