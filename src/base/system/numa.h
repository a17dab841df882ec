/* The processors that the process may use, in a row of seats that is grouped by NUMA node. */
#ifndef HEFT_BASE_SYSTEM_NUMA_H
#define HEFT_BASE_SYSTEM_NUMA_H

#include <hwloc.h>
#include <sched.h>

enum {
    HEFT_MAX_NUMA_NODES = 16
};

typedef struct heft_numa {
    int node_count; /* 0 unless there are several */
    int first_seats[HEFT_MAX_NUMA_NODES + 1];
    cpu_set_t processors[HEFT_MAX_NUMA_NODES];
} heft_numa;

/* This machine's. */
const heft_numa *heft_numa_info(void);

void heft_numa_read(heft_numa *numa, hwloc_topology_t topology, const cpu_set_t *allowed);

static inline int heft_numa_seat_count(const heft_numa *numa)
{
    return numa->first_seats[numa->node_count];
}

/* The first seat of the node that a processor is on; 0 if it is on none. */
int heft_numa_first_seat(const heft_numa *numa, int processor);

/* The processors of a seat's node; NULL past the last seat. */
const cpu_set_t *heft_numa_processors(const heft_numa *numa, int seat);

#endif
