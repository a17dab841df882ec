/* A growing set of boxes, which tells quickly whether a new one overlaps any of them.
 *
 * The plane is cut into strips along one axis, and a box belongs to the strip in which it starts.
 * A query visits only the strips from which a box could reach it. */
#ifndef HEFT_OPS_VISION_BOX_SET_H
#define HEFT_OPS_VISION_BOX_SET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct heft_box {
    float low[2];
    float high[2];
} heft_box;

enum {
    HEFT_MOST_STRIPS = 128
};

typedef struct heft_box_set {
    int axis; /* along which the strips are counted */
    float origin;
    float strips_per_unit;
    int strip_count;
    int reach;                     /* the most strips that a box extends beyond its own */
    struct heft_box_block *unused; /* the rest of its memory */
    struct heft_box_block *strips[HEFT_MOST_STRIPS];
} heft_box_set;

/* The memory that a set of up to `capacity` boxes needs: a multiple of HEFT_ALIGNMENT. */
size_t heft_box_set_bytes(int64_t capacity);

/* Whether such a set has several strips, and so a use for its bounds. */
bool heft_box_set_has_strips(int64_t capacity);

/* Makes an empty set in aligned memory, which it borrows. Boxes may lie outside `bounds`, and may
 * have any coordinates; that costs only time. */
void heft_box_set_start(heft_box_set *set, int64_t capacity, heft_box bounds, void *memory);

void heft_box_set_add(heft_box_set *set, const heft_box *box);

/* Whether its intersection over union with some member exceeds `most`, which is not negative. */
bool heft_box_set_overlaps(const heft_box_set *set, const heft_box *box, float most);

#endif
