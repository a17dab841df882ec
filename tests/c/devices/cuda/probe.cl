/* Shows what the compiler makes of the prelude, of arguments and of arithmetic. */
#include "devices/prelude.cl"

typedef struct probe_params {
    int64_t count;
    float divisor;
} probe_params;

KERNEL(GROUP_ITEMS) probe(BUFFER(x), BUFFER(y), probe_params p)
{
    OPEN(const float, x);
    OPEN(float, y);
    int64_t i = INDEX();
    if (i < p.count)
        y[i] = x[i] < LOWEST ? NAN : fmin(erf(exp(sqrt(x[i]) / p.divisor)), INFINITY);
}
