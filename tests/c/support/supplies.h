/* The models of tests/data/supplies, opened with weights that the test supplies. */
#ifndef HEFT_TESTS_SUPPLIES_H
#define HEFT_TESTS_SUPPLIES_H

#include "session/model.h"

#define SUPPLIES_FOLDER "tests/data/supplies"

/* On the CPU. `option` may be NULL; if it is not, `strict` is on too. */
heft_status open_source(heft_model_source source, const char *option, const char *value,
                        heft_model **model, heft_error *error);

/* ---- model.onnx. Its output from_NAME is the negative of the weight NAME. ---- */

heft_supplied_tensor supplied_pair(const char *name, float pair[2]);

/* Runs the model. The tensor lasts until the next call, or until forget_outputs. */
heft_tensor run_for_output(const heft_model *model, const char *output);
void forget_outputs(void);

void assert_weight_is(const heft_model *model, const char *output, float first, float second);

/* Of the weights that lie in model.data. */
void assert_has_its_external_data(const heft_model *model);

/* ---- product.onnx. Its weight is made from a seed. ---- */

enum {
    PRODUCT_SIDE = 1024,
    PRODUCT_BYTES = PRODUCT_SIDE * PRODUCT_SIDE * 4
};

/* The caller's copy of the weight is gone when this returns. */
heft_status open_product(int seed, const char *option, const char *value, heft_model **model,
                         heft_error *error);

/* Whether a run on this many rows succeeds and is exact. Any thread may call it. */
bool product_is_right(const heft_model *model, int seed, int64_t rows);

#endif
