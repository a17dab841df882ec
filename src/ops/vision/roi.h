/* RoiAlign and MaxRoiPool, as engines see them. Axis 0 runs down an image, and axis 1 across. */
#ifndef HEFT_OPS_VISION_ROI_H
#define HEFT_OPS_VISION_ROI_H

#include "ops/op.h"

/* Along one axis of one bin. More would mean a region far larger than any image. */
enum {
    HEFT_MOST_ROI_SAMPLES = 1 << 12
};

typedef struct heft_roi_params {
    int64_t bins[2];
    int64_t samples; /* along each axis of a bin; 0 for about one to an element */
    float scale;
    bool aligned; /* RoiAlign, which interpolates */
    bool half_pixel;
    bool maximum;
} heft_roi_params;

/* Checks the data of every region. The other functions are for a call that has passed. */
heft_status heft_roi_check(const heft_call *call);

int64_t heft_roi_image(const heft_call *call, int64_t region);

/* A region of RoiAlign along one axis. */
typedef struct heft_roi_span {
    double start;
    double bin;
    int64_t samples; /* in each bin */
    int64_t size;    /* of the image */
} heft_roi_span;

heft_roi_span heft_roi_measure(const heft_call *call, int64_t region, int axis);

/* The two elements around a sample along one axis. */
typedef struct heft_roi_neighbours {
    int64_t indices[2];
    double weights[2];
} heft_roi_neighbours;

/* False if the sample is more than an element outside the image, and so counts as zero. */
bool heft_roi_find_neighbours(const heft_roi_span *along, int64_t bin, int64_t sample,
                              heft_roi_neighbours *found);

typedef struct heft_roi_range {
    int64_t first;
    int64_t end;
} heft_roi_range;

/* The elements of one of MaxRoiPool's bins along one axis. */
heft_roi_range heft_roi_bin_range(const heft_call *call, int64_t region, int axis, int64_t bin);

#endif
