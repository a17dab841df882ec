/* Conv, ConvTranspose and heft.Conv, as engines see them.
 *
 * heft.Conv is Conv with a residual and an activation in its epilogue (linalg/epilogue.h). The two
 * have the same parameters, so one kernel serves both. */
#ifndef HEFT_OPS_NN_CONV_H
#define HEFT_OPS_NN_CONV_H

#include "ops/linalg/epilogue.h"
#include "ops/nn/window.h"

enum {
    HEFT_CONV_X,
    HEFT_CONV_W,
    HEFT_CONV_BIAS,
    HEFT_CONV_RESIDUAL
};

typedef struct heft_conv_params {
    heft_epilogue_params epilogue;
    heft_window_attrs window;
    int64_t groups;
    heft_ints output_padding; /* ConvTranspose only */
    heft_ints output_shape;
} heft_conv_params;

extern const heft_op *const heft_fused_conv_op; /* heft.Conv */

/* The window of a call of any of the three that has passed its shape rule. */
heft_window heft_conv_window(const heft_call *call);

/* Copies the attributes of the window and the groups. */
void heft_conv_copy_window(heft_node *to, const heft_node *from);

/* Parts of the table entry, which other operators share. The unbiased shape rule looks at X and W
 * alone. */
heft_status heft_conv_parse(const heft_node *node, void *memory, heft_error *error);
heft_status heft_conv_parse_window(const heft_node *node, heft_conv_params *params,
                                   heft_error *error);
heft_status heft_conv_infer_unbiased(const heft_call *call);
heft_status heft_conv_infer(const heft_call *call);
heft_status heft_conv_reference(const heft_call *call);
double heft_conv_operations(const heft_call *call);

#endif
