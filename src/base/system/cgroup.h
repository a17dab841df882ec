#ifndef HEFT_BASE_SYSTEM_CGROUP_H
#define HEFT_BASE_SYSTEM_CGROUP_H

/* The processor quota of a process's control group and its visible ancestors, in whole cores and at
 * least one; INT_MAX if there is none. The arguments are the paths of its files `cgroup` and
 * `mountinfo`. */
int heft_cgroup_cores(const char *membership, const char *mounts);

#endif
