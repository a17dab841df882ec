#include "devices/prelude.cl"

typedef struct {
    int32_t first;
    int64_t wide; /* after padding */
    int32_t filler[187];
    int32_t last;
} fill_params;

/* Gives each item of a launch its number, plus the parameters, plus `extra` unless it is null. */
KERNEL(32) fill(BUFFER(extra), BUFFER(y), fill_params params)
{
    OPEN(const int32_t, extra);
    OPEN(int32_t, y);
    int at = 0;
    for (int axis = 2; axis >= 0; axis--)
        at = (at * GROUP_COUNT(axis) + GROUP(axis)) * GROUP_SIZE(axis) + ITEM(axis);
    int sum = params.first + (int32_t)(params.wide >> 32) + params.last;
    y[at] = STEP * at + sum + (extra ? extra[at] : 0);
}
