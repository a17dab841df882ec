#include "engines/simd/streaming.h"

double HEFT_SIMD(estimate_stream)(const heft_site *site)
{
    const double bytes_per_us = 20000;
    const double operations_per_us = 16000;
    double moving = heft_call_bytes(&site->call) / bytes_per_us;
    double computing = heft_call_operations(&site->call) / operations_per_us;
    return 0.03 + moving + computing;
}

heft_layout HEFT_SIMD(strided_input)(const heft_site *site, int input)
{
    (void)site;
    (void)input;
    return HEFT_STRIDED;
}

heft_layout HEFT_SIMD(like_inputs)(const heft_site *site)
{
    (void)site;
    return HEFT_LIKE_INPUTS;
}

bool HEFT_SIMD(channels_are_innermost)(const heft_array *x)
{
    return x->rank >= 3 && x->dims[1] > 1 && x->strides[1] == 1 && !heft_is_dense(x);
}

heft_layout HEFT_SIMD(nearest_layout)(const heft_site *site)
{
    return HEFT_SIMD(channels_are_innermost)(site->call.inputs[0]) ? HEFT_CHANNELS_LAST
                                                                   : HEFT_PLAIN;
}

heft_layout HEFT_SIMD(nearest_input_layout)(const heft_site *site, int input)
{
    return input == 0 ? HEFT_SIMD(nearest_layout)(site) : HEFT_PLAIN;
}
