/* Converts between callers' tensors (heft_tensor) and the library's own arrays (heft_array). */
#ifndef HEFT_SESSION_TENSORS_H
#define HEFT_SESSION_TENSORS_H

#include "devices/device.h"
#include "graph/array.h"
#include "session/session.h"

/* Checks a caller's tensor and describes it as an array, which may be strided and unaligned. The
 * elements of a sequence or map are described in `arena`. One on a device needs heft_adopt too. */
heft_status heft_tensor_to_array(const heft_tensor *tensor, heft_arena *arena, heft_array *array,
                                 heft_error *error);

/* Checks an imported array against what the model declares. */
heft_status heft_check_against_port(const heft_array *array, const heft_port *port,
                                    heft_error *error);

/* The tensor points into the array. */
heft_status heft_array_to_tensor(const heft_array *array, heft_arena *arena, heft_tensor *tensor,
                                 heft_error *error);

#endif
