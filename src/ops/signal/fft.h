/* The discrete Fourier transform of any length, in O(n log n), of a few signals at once. */
#ifndef HEFT_OPS_SIGNAL_FFT_H
#define HEFT_OPS_SIGNAL_FFT_H

#include "ops/op.h"

enum {
    HEFT_FFT_LANES = 2 /* signals; every processor has vectors of so many doubles */
};

typedef double heft_fft_lanes __attribute__((vector_size(HEFT_FFT_LANES * sizeof(double))));

/* One sample of each signal. */
typedef struct heft_fft_sample {
    heft_fft_lanes real;
    heft_fft_lanes imaginary;
} heft_fft_sample;

typedef struct heft_fft {
    int64_t length;
    int64_t padded; /* a power of two */
    heft_fft_sample *roots;
    heft_fft_sample *chirp; /* NULL if `length` is itself a power of two */
    heft_fft_sample *chirp_spectrum;
    heft_fft_sample *buffers; /* `padded` samples for each thread */
} heft_fft;

/* Makes tables in the call's scratch memory. `length` is at least 1. */
heft_status heft_fft_prepare(const heft_call *call, int64_t length, int threads, heft_fft *fft);

/* A thread writes `length` samples here, and reads the result here. */
static inline heft_fft_sample *heft_fft_buffer(const heft_fft *fft, int worker)
{
    return fft->buffers + worker * fft->padded;
}

/* The forward transform, in place and unscaled. */
void heft_fft_run(const heft_fft *fft, heft_fft_sample *values);

#endif
