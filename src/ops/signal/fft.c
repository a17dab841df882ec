/* Powers of two use radix-2 butterflies. Bluestein's algorithm makes any other length a
 * convolution with a chirp, which two padded transforms then compute. */
#include "ops/signal/fft.h"

#include <math.h>

static void reverse_index_bits(double complex *values, int64_t count)
{
    int64_t reversed = 0;
    for (int64_t i = 1; i < count; i++) {
        int64_t bit = count / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
        if (i < reversed) {
            double complex kept = values[i];
            values[i] = values[reversed];
            values[reversed] = kept;
        }
    }
}

static void transform_padded(const heft_fft *fft, double complex *values)
{
    reverse_index_bits(values, fft->padded);
    for (int64_t half = 1; half < fft->padded; half *= 2) {
        int64_t root_step = fft->padded / (2 * half);
        for (double complex *even = values; even < values + fft->padded; even += 2 * half) {
            for (int64_t i = 0; i < half; i++) {
                double complex turned = even[half + i] * fft->roots[i * root_step];
                even[half + i] = even[i] - turned;
                even[i] += turned;
            }
        }
    }
}

/* exp(-i pi numerator / denominator) */
static double complex half_turns(int64_t numerator, int64_t denominator)
{
    double angle = M_PI * (double)numerator / (double)denominator;
    return cos(angle) - I * sin(angle);
}

static heft_status prepare_chirp(const heft_call *call, heft_fft *fft)
{
    fft->chirp = heft_scratch(call, fft->length, sizeof(double complex));
    fft->chirp_spectrum = heft_scratch(call, fft->padded, sizeof(double complex));
    if (!fft->chirp || !fft->chirp_spectrum)
        return HEFT_OUT_OF_MEMORY;
    int64_t square = 0; /* of i, less whole turns, which would cost precision */
    for (int64_t i = 0; i < fft->length; i++) {
        fft->chirp[i] = half_turns(square, fft->length);
        square = (square + 2 * i + 1) % (2 * fft->length);
        fft->chirp_spectrum[i] = conj(fft->chirp[i]) / (double)fft->padded;
        fft->chirp_spectrum[(fft->padded - i) % fft->padded] = fft->chirp_spectrum[i];
    }
    transform_padded(fft, fft->chirp_spectrum);
    return HEFT_OK;
}

heft_status heft_fft_prepare(const heft_call *call, int64_t length, heft_fft *fft)
{
    bool power_of_two = (length & (length - 1)) == 0;
    *fft = (heft_fft){.length = length, .padded = 1};
    while (fft->padded < (power_of_two ? length : 2 * length - 1))
        fft->padded *= 2;
    fft->values = heft_scratch(call, fft->padded, sizeof(double complex));
    fft->roots = heft_scratch(call, fft->padded / 2, sizeof(double complex));
    if (!fft->values || !fft->roots)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < fft->padded / 2; i++)
        fft->roots[i] = half_turns(2 * i, fft->padded);
    return power_of_two ? HEFT_OK : prepare_chirp(call, fft);
}

void heft_fft_run(const heft_fft *fft)
{
    double complex *values = fft->values;
    if (!fft->chirp) {
        transform_padded(fft, values);
        return;
    }
    for (int64_t i = 0; i < fft->padded; i++)
        values[i] = i < fft->length ? values[i] * fft->chirp[i] : 0;
    transform_padded(fft, values);
    /* Conjugating before and after makes the second transform an inverse. */
    for (int64_t i = 0; i < fft->padded; i++)
        values[i] = conj(values[i] * fft->chirp_spectrum[i]);
    transform_padded(fft, values);
    for (int64_t i = 0; i < fft->length; i++)
        values[i] = conj(values[i]) * fft->chirp[i];
}
