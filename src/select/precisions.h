/* Which nodes may compute in a lower precision: all products under the option `precision`, or the
 * *layers* that tuning has chosen under `tolerance`. A layer is the products of one name. A list of
 * them is one word, "DIGEST=PRECISION,...", as the store and plan files keep it. */
#ifndef HEFT_SELECT_PRECISIONS_H
#define HEFT_SELECT_PRECISIONS_H

#include "base/phrase.h"
#include "select/selector.h"

/* Whether a device has the hardware. NULL is the host. */
bool heft_device_offers(const heft_selector *selector, const heft_device *device,
                        heft_precision precision);

/* Whether any of the model's does. */
bool heft_selector_offers(const heft_selector *selector, heft_precision precision);

/* Reports a `precision` that a device lacks, or that comes with a tolerance. */
heft_status heft_check_precision(const heft_selector *selector, heft_error *error);

/* Whether the node is a float32 convolution, matrix product or attention. */
bool heft_is_layer(const heft_node *node);

/* The lowest precision that a node may compute in on a device. On a GPU, a product that was widened
 * from 16 bits may have those again without any option. `layers` may be NULL. */
heft_precision heft_allowed_precision(const heft_selector *selector, const char *layers,
                                      const heft_node *node, const heft_device *device);

void heft_layers_add(heft_phrase *layers, const char *name, heft_precision precision);
heft_precision heft_layers_find(const char *layers, const char *name);

/* `model` tells one set of weights from another. What is found lasts as long as the measurement
 * cache, and is NULL if there is none. */
heft_status heft_layers_load(const heft_selector *selector, const char *model, const char **layers,
                             heft_error *error);
heft_status heft_layers_store(const heft_selector *selector, const char *model, const char *layers,
                              double us, heft_error *error);

#endif
