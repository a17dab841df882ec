#include "tune/clock.h"

#include "base/system/clock.h"

const heft_clock *heft_platform_clock(const heft_platform *platform)
{
    static const heft_clock real_clock = {heft_now_us};
    return platform->clock ? platform->clock : &real_clock;
}
