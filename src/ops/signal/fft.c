/* Powers of two use radix-2 butterflies. Bluestein's algorithm makes any other length a
 * convolution with a chirp, which two padded transforms then compute. */
#include "ops/signal/fft.h"

#include <math.h>
#include <string.h>

typedef heft_fft_sample sample;

static inline sample times(sample a, sample b)
{
    return (sample){a.real * b.real - a.imaginary * b.imaginary,
                    a.real * b.imaginary + a.imaginary * b.real};
}

static inline sample plus(sample a, sample b)
{
    return (sample){a.real + b.real, a.imaginary + b.imaginary};
}

static inline sample minus(sample a, sample b)
{
    return (sample){a.real - b.real, a.imaginary - b.imaginary};
}

static inline sample conjugate(sample a)
{
    return (sample){a.real, -a.imaginary};
}

static void reverse_index_bits(sample *values, int64_t count)
{
    int64_t reversed = 0;
    for (int64_t i = 1; i < count; i++) {
        int64_t bit = count / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
        if (i < reversed) {
            sample kept = values[i];
            values[i] = values[reversed];
            values[reversed] = kept;
        }
    }
}

/* A convolution needs no order between its two transforms. So one form leaves the bits of its
 * indices reversed, and the other takes them so. */
static void transform_to_reversed(const heft_fft *fft, sample *values)
{
    for (int64_t half = fft->padded / 2, root_step = 1; half > 0; half /= 2, root_step *= 2) {
        for (sample *even = values; even < values + fft->padded; even += 2 * half) {
            for (int64_t i = 0; i < half; i++) {
                const sample a = even[i];
                const sample b = even[half + i];
                even[i] = plus(a, b);
                even[half + i] = times(minus(a, b), fft->roots[i * root_step]);
            }
        }
    }
}

static void transform_from_reversed(const heft_fft *fft, sample *values)
{
    for (int64_t half = 1, root_step = fft->padded / 2; root_step > 0; half *= 2, root_step /= 2) {
        for (sample *even = values; even < values + fft->padded; even += 2 * half) {
            for (int64_t i = 0; i < half; i++) {
                const sample a = even[i];
                const sample turned = times(even[half + i], fft->roots[i * root_step]);
                even[i] = plus(a, turned);
                even[half + i] = minus(a, turned);
            }
        }
    }
}

/* scale exp(-i pi numerator / denominator) */
static sample half_turns(double scale, int64_t numerator, int64_t denominator)
{
    const heft_fft_lanes zeros = {0};
    double angle = M_PI * (double)numerator / (double)denominator;
    return (sample){zeros + scale * cos(angle), zeros - scale * sin(angle)};
}

static heft_status prepare_chirp(const heft_call *call, heft_fft *fft)
{
    fft->chirp = heft_scratch_data(call, fft->length, sizeof(sample));
    fft->chirp_spectrum = heft_scratch_data(call, fft->padded, sizeof(sample));
    if (!fft->chirp || !fft->chirp_spectrum)
        return HEFT_OUT_OF_MEMORY;
    memset(fft->chirp_spectrum, 0, (size_t)fft->padded * sizeof(sample));
    const sample scale = half_turns(1 / (double)fft->padded, 0, 1);
    int64_t square = 0; /* of i, less whole turns, which would cost precision */
    for (int64_t i = 0; i < fft->length; i++) {
        fft->chirp[i] = half_turns(1, square, fft->length);
        square = (square + 2 * i + 1) % (2 * fft->length);
        fft->chirp_spectrum[i] = times(conjugate(fft->chirp[i]), scale);
        fft->chirp_spectrum[(fft->padded - i) % fft->padded] = fft->chirp_spectrum[i];
    }
    transform_to_reversed(fft, fft->chirp_spectrum);
    return HEFT_OK;
}

heft_status heft_fft_prepare(const heft_call *call, int64_t length, int threads, heft_fft *fft)
{
    bool power_of_two = (length & (length - 1)) == 0;
    *fft = (heft_fft){.length = length, .padded = 1};
    while (fft->padded < (power_of_two ? length : 2 * length - 1))
        fft->padded *= 2;
    fft->buffers = heft_scratch_data(call, fft->padded, (size_t)threads * sizeof(sample));
    fft->roots = heft_scratch_data(call, fft->padded / 2, sizeof(sample));
    if (!fft->buffers || !fft->roots)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < fft->padded / 2; i++)
        fft->roots[i] = half_turns(1, 2 * i, fft->padded);
    return power_of_two ? HEFT_OK : prepare_chirp(call, fft);
}

void heft_fft_run(const heft_fft *fft, heft_fft_sample *values)
{
    if (!fft->chirp) {
        reverse_index_bits(values, fft->padded);
        transform_from_reversed(fft, values);
        return;
    }
    for (int64_t i = 0; i < fft->padded; i++)
        values[i] = i < fft->length ? times(values[i], fft->chirp[i]) : (sample){{0}};
    transform_to_reversed(fft, values);
    /* Conjugating before and after makes the second transform an inverse. */
    for (int64_t i = 0; i < fft->padded; i++)
        values[i] = conjugate(times(values[i], fft->chirp_spectrum[i]));
    transform_from_reversed(fft, values);
    for (int64_t i = 0; i < fft->length; i++)
        values[i] = times(conjugate(values[i]), fft->chirp[i]);
}
