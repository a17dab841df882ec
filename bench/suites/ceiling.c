/* Prints the GFLOP/s of one core that does nothing but AVX2 multiply-adds. */
#include <immintrin.h>
#include <stdio.h>
#include <time.h>

enum {
    CHAINS = 12, /* enough to hide their latency */
    ROUNDS = 2000000
};

static double now(void)
{
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((target("avx2,fma"))) static float spin(float seed)
{
    __m256 factor = _mm256_set1_ps(seed);
    __m256 sums[CHAINS];
    for (int i = 0; i < CHAINS; i++)
        sums[i] = _mm256_set1_ps((float)i);
    for (int round = 0; round < ROUNDS; round++)
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++)
            sums[i] = _mm256_fmadd_ps(sums[i], factor, factor);
    float total = 0;
    for (int i = 0; i < CHAINS; i++)
        total += sums[i][0];
    return total;
}

int main(void)
{
    volatile float unknown = 0.5F;
    double start = now();
    unknown = spin(unknown);
    printf("%f\n", 2.0 * 8 * CHAINS * ROUNDS / (now() - start) / 1e9);
    return 0;
}
