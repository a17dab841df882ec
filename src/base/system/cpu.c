#include "base/system/cpu.h"

#include <hwloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/numbers/arith.h"
#include "base/system/cgroup.h"
#include "base/system/numa.h"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

const char *const heft_isa_names[HEFT_ISA_COUNT] = {"generic", "neon", "avx2", "avx512"};

const char *heft_isa_name(heft_isa isa)
{
    return heft_isa_names[isa];
}

bool heft_isa_present(heft_isa isa)
{
#if defined(__x86_64__)
    if (isa == HEFT_ISA_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    if (isa == HEFT_ISA_AVX2) /* every processor with these two has F16C */
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#elif defined(__aarch64__)
    if (isa == HEFT_ISA_NEON)
        return true;
#endif
    return isa == HEFT_ISA_GENERIC;
}

heft_isa heft_isa_best(void)
{
    heft_isa isa = HEFT_ISA_AVX512;
    while (!heft_isa_present(isa))
        isa--;
    return isa;
}

bool heft_cpu_has_integer_dots(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}

bool heft_cpu_has_bfloat_dots(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx512bf16");
#else
    return false;
#endif
}

bool heft_cpu_has_one_integer_multiplier(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_is("amdfam17h");
#else
    return false;
#endif
}

static bool assumes_separate_adders;

void heft_cpu_assume_separate_adders(void)
{
    assumes_separate_adders = true;
}

bool heft_cpu_has_separate_adders(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_is("amd"))
        return true;
#endif
    return assumes_separate_adders;
}

/* The figures stand where the system does not tell. */
static heft_cpu this_cpu = {"unknown", 1, 32 << 10, 512 << 10, 0};
static heft_numa this_numa;

static void read_cache_size(hwloc_topology_t topology, hwloc_obj_type_t level, size_t *bytes)
{
    hwloc_obj_t cache = hwloc_get_obj_by_type(topology, level, 0);
    if (cache && cache->attr->cache.size > 0)
        *bytes = (size_t)cache->attr->cache.size;
}

static void read_topology(hwloc_topology_t topology)
{
    read_cache_size(topology, HWLOC_OBJ_L1CACHE, &this_cpu.l1_bytes);
    read_cache_size(topology, HWLOC_OBJ_L2CACHE, &this_cpu.l2_bytes);
    read_cache_size(topology, HWLOC_OBJ_L3CACHE, &this_cpu.l3_bytes);

    hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    const char *model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : NULL;
    if (!model && package)
        model = hwloc_obj_get_info_by_name(package, "CPUPart"); /* Arm has no model name */
    if (model)
        snprintf(this_cpu.model, sizeof this_cpu.model, "%s", model);
}

static void discover(void)
{
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        this_cpu.usable_cores = CPU_COUNT(&allowed);
    else /* there are more processors than a set holds */
        this_cpu.usable_cores = (int)heft_max(sysconf(_SC_NPROCESSORS_ONLN), 1);
    int quota = heft_cgroup_cores("/proc/self/cgroup", "/proc/self/mountinfo");
    this_cpu.usable_cores = (int)heft_min(this_cpu.usable_cores, quota);

    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return;
    /* The x86 component would move this thread to every core in turn, to repeat what Linux says. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(topology) == 0) {
        read_topology(topology);
        heft_numa_read(&this_numa, topology, &allowed);
    }
    hwloc_topology_destroy(topology);
}

const heft_cpu *heft_cpu_info(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, discover);
    return &this_cpu;
}

const heft_numa *heft_numa_info(void)
{
    heft_cpu_info();
    return &this_numa;
}
