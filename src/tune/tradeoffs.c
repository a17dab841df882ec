#include "tune/tradeoffs.h"

#include <float.h>
#include <math.h>

/* Less than this share of a layer's time may be noise. */
static const double least_gain = 0.05;

/* The time gained for each unit of squared error; 0 if there is no gain. */
static double value_of(const heft_layer *layer, heft_precision precision)
{
    double now = layer->us[layer->precision];
    double gain = now - layer->us[precision];
    double cost = layer->squared_error[precision] - layer->squared_error[layer->precision];
    if (layer->us[precision] == 0 || gain <= least_gain * now || !isfinite(cost))
        return 0;
    return gain / fmax(cost, FLT_MIN);
}

void heft_take_tradeoffs(heft_layer *layers, int count, const heft_tradeoff *tradeoffs, int taken)
{
    for (int i = 0; i < count; i++)
        layers[i].precision = HEFT_PRECISION_MODEL;
    for (int i = 0; i < taken; i++)
        layers[tradeoffs[i].layer].precision = tradeoffs[i].precision;
}

int heft_rank_tradeoffs(heft_layer *layers, int count, heft_tradeoff *tradeoffs)
{
    heft_take_tradeoffs(layers, count, tradeoffs, 0);
    for (int ranked = 0;; ranked++) {
        double best = 0;
        for (int i = 0; i < count; i++) {
            for (heft_precision each = HEFT_PRECISION_MODEL + 1; each < HEFT_PRECISION_COUNT;
                 each++) {
                if (value_of(&layers[i], each) > best) {
                    best = value_of(&layers[i], each);
                    tradeoffs[ranked] = (heft_tradeoff){i, each};
                }
            }
        }
        if (best == 0)
            return ranked;
        layers[tradeoffs[ranked].layer].precision = tradeoffs[ranked].precision;
    }
}
