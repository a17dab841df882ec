#include "base/system/numa.h"

#include <stdbool.h>

void heft_numa_read(heft_numa *numa, hwloc_topology_t topology, const cpu_set_t *allowed)
{
    *numa = (heft_numa){0};
    cpu_set_t unassigned = *allowed; /* two kinds of memory may lie beside the same processors */
    hwloc_obj_t node = NULL;
    while (numa->node_count < HEFT_MAX_NUMA_NODES &&
           (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node))) {
        cpu_set_t *own = &numa->processors[numa->node_count];
        for (int processor = 0; processor < CPU_SETSIZE; processor++) {
            if (CPU_ISSET(processor, &unassigned) && hwloc_bitmap_isset(node->cpuset, processor)) {
                CPU_CLR(processor, &unassigned);
                CPU_SET(processor, own);
            }
        }
        numa->first_workers[numa->node_count + 1] = heft_numa_worker_count(numa) + CPU_COUNT(own);
        numa->node_count += CPU_COUNT(own) > 0;
    }
    if (numa->node_count == 1)
        numa->node_count = 0;
}

int heft_numa_first_worker(const heft_numa *numa, int processor)
{
    bool known = processor >= 0 && processor < CPU_SETSIZE;
    for (int node = 0; known && node < numa->node_count; node++)
        if (CPU_ISSET(processor, &numa->processors[node]))
            return numa->first_workers[node];
    return 0;
}

const cpu_set_t *heft_numa_processors(const heft_numa *numa, int worker)
{
    for (int node = 0; node < numa->node_count; node++)
        if (worker < numa->first_workers[node + 1])
            return &numa->processors[node];
    return NULL;
}
