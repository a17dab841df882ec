#include "base/system/numa.h"

#include <stdbool.h>

void heft_numa_read(heft_numa *numa, hwloc_topology_t topology, const cpu_set_t *allowed)
{
    *numa = (heft_numa){0};
    cpu_set_t unseated = *allowed; /* two kinds of memory may lie beside the same processors */
    hwloc_obj_t node = NULL;
    while (numa->node_count < HEFT_MAX_NUMA_NODES &&
           (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node))) {
        cpu_set_t *own = &numa->processors[numa->node_count];
        for (int processor = 0; processor < CPU_SETSIZE; processor++) {
            if (CPU_ISSET(processor, &unseated) && hwloc_bitmap_isset(node->cpuset, processor)) {
                CPU_CLR(processor, &unseated);
                CPU_SET(processor, own);
            }
        }
        numa->first_seats[numa->node_count + 1] = heft_numa_seat_count(numa) + CPU_COUNT(own);
        numa->node_count += CPU_COUNT(own) > 0;
    }
    if (numa->node_count == 1)
        numa->node_count = 0;
}

int heft_numa_first_seat(const heft_numa *numa, int processor)
{
    bool known = processor >= 0 && processor < CPU_SETSIZE;
    for (int node = 0; known && node < numa->node_count; node++)
        if (CPU_ISSET(processor, &numa->processors[node]))
            return numa->first_seats[node];
    return 0;
}

const cpu_set_t *heft_numa_processors(const heft_numa *numa, int seat)
{
    for (int node = 0; node < numa->node_count; node++)
        if (seat < numa->first_seats[node + 1])
            return &numa->processors[node];
    return NULL;
}
