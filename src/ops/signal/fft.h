/* The discrete Fourier transform of any length, in O(n log n). */
#ifndef HEFT_OPS_SIGNAL_FFT_H
#define HEFT_OPS_SIGNAL_FFT_H

#include <complex.h>

#include "ops/op.h"

typedef struct heft_fft {
    int64_t length;
    double complex *values; /* the caller writes `length` of them, and reads the result here */

    int64_t padded; /* a power of two */
    double complex *roots;
    double complex *chirp; /* NULL if `length` is itself a power of two */
    double complex *chirp_spectrum;
} heft_fft;

/* Makes tables in the call's scratch memory. `length` is at least 1. */
heft_status heft_fft_prepare(const heft_call *call, int64_t length, heft_fft *fft);

/* The forward transform, in place and unscaled. */
void heft_fft_run(const heft_fft *fft);

#endif
