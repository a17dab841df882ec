#include "base/numbers/minifloat.h"

#include <math.h>

typedef struct format {
    int mantissa_bits;
    int bias;
    unsigned sign;     /* the sign bit */
    unsigned largest;  /* the largest finite magnitude */
    unsigned infinity; /* 0 if there is none */
    unsigned nan;      /* equal to `sign` where NaN takes the place of negative zero */
} format;

static format format_of(heft_type type)
{
    switch (type) {
    case HEFT_FLOAT16:
        return (format){10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00};
    case HEFT_BFLOAT16:
        return (format){7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0};
    case HEFT_FLOAT8_E4M3FN:
        return (format){3, 7, 0x80, 0x7e, 0, 0x7f};
    case HEFT_FLOAT8_E4M3FNUZ:
        return (format){3, 8, 0x80, 0x7f, 0, 0x80};
    case HEFT_FLOAT8_E5M2:
        return (format){2, 15, 0x80, 0x7b, 0x7c, 0x7e};
    case HEFT_FLOAT8_E5M2FNUZ:
        return (format){2, 16, 0x80, 0x7f, 0, 0x80};
    default: /* float4e2m1, which has no NaN */
        return (format){1, 1, 0x8, 0x7, 0, 0};
    }
}

/* float8e8m0 is a bare exponent: no sign, no zero and no infinity. */
enum {
    E8M0_BIAS = 127,
    E8M0_LARGEST = 0xfe,
    E8M0_NAN = 0xff
};

static unsigned encode_e8m0(double value, bool saturate)
{
    if (isnan(value))
        return E8M0_NAN;
    double magnitude = fabs(value);
    if (magnitude < 0x1p-127)
        return saturate ? 0 : E8M0_NAN;
    if (magnitude >= 0x1.8p127)
        return saturate ? E8M0_LARGEST : E8M0_NAN;
    int exponent;
    double fraction = frexp(magnitude, &exponent);
    return (unsigned)(exponent - (fraction < 0.75) + E8M0_BIAS);
}

double heft_minifloat_decode(heft_type type, unsigned bits)
{
    if (type == HEFT_FLOAT8_E8M0)
        return bits == E8M0_NAN ? NAN : ldexp(1, (int)bits - E8M0_BIAS);

    format f = format_of(type);
    unsigned magnitude = bits & (f.sign - 1);
    double sign = bits & f.sign ? -1 : 1;
    if (f.nan == f.sign && bits == f.nan)
        return NAN;
    if (magnitude > f.largest)
        return copysign(magnitude == f.infinity ? INFINITY : NAN, sign);

    unsigned one = 1U << f.mantissa_bits;
    int exponent = (int)(magnitude >> f.mantissa_bits);
    if (exponent == 0)
        return sign * ldexp(magnitude, 1 - f.bias - f.mantissa_bits);
    return sign * ldexp(one + magnitude % one, exponent - f.bias - f.mantissa_bits);
}

/* The bits of a finite magnitude, as if the exponent had no upper limit. */
static double round_magnitude(format f, double magnitude)
{
    int smallest_exponent = 1 - f.bias;
    int exponent = magnitude > 0 ? ilogb(magnitude) : smallest_exponent;
    if (exponent < smallest_exponent)
        exponent = smallest_exponent;
    /* The significand's leading one, and a carry out of it, add to the exponent field. */
    double significand = rint(ldexp(magnitude, f.mantissa_bits - exponent));
    return ldexp(exponent - smallest_exponent, f.mantissa_bits) + significand;
}

unsigned heft_minifloat_encode(heft_type type, double value, bool saturate)
{
    if (type == HEFT_FLOAT8_E8M0)
        return encode_e8m0(value, saturate);

    format f = format_of(type);
    unsigned sign = signbit(value) ? f.sign : 0;
    if (isnan(value))
        return f.nan ? sign | f.nan : sign ^ f.sign;

    double magnitude = isinf(value) ? INFINITY : round_magnitude(f, fabs(value));
    if (magnitude > f.largest) {
        if (saturate || !f.nan)
            return sign | f.largest;
        return sign | (f.infinity ? f.infinity : f.nan);
    }
    if (magnitude == 0 && f.nan == f.sign)
        return 0;
    return sign | (unsigned)magnitude;
}
