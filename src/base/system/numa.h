/* Assigns the pool's workers to NUMA nodes. There is one worker for each processor that the process
 * may use, and those of a node have consecutive numbers. */
#ifndef HEFT_BASE_SYSTEM_NUMA_H
#define HEFT_BASE_SYSTEM_NUMA_H

#include <hwloc.h>
#include <sched.h>

enum {
    HEFT_MAX_NUMA_NODES = 16
};

typedef struct heft_numa {
    int node_count; /* 0 unless there are several */
    int first_workers[HEFT_MAX_NUMA_NODES + 1];
    cpu_set_t processors[HEFT_MAX_NUMA_NODES];
} heft_numa;

/* This machine's. */
const heft_numa *heft_numa_info(void);

void heft_numa_read(heft_numa *numa, hwloc_topology_t topology, const cpu_set_t *allowed);

static inline int heft_numa_worker_count(const heft_numa *numa)
{
    return numa->first_workers[numa->node_count];
}

/* The first worker of the node that a processor is on; 0 if it is on none. */
int heft_numa_first_worker(const heft_numa *numa, int processor);

/* The processors of a worker's node; NULL past the last worker. */
const cpu_set_t *heft_numa_processors(const heft_numa *numa, int worker);

#endif
