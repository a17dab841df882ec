/* Processor quotas, read from made-up folders. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/system/cgroup.h"
#include "support/check.h"

static char root[64];

static int make_root(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "%s/heft-cgroup-XXXXXX", P_tmpdir);
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts;
    (void)kind;
    (void)place;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Makes the folders on the way too. */
static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

/* Adds a line to the list of mounts. `folder` is within the test's own. */
static void add_mount(const char *group, const char *folder, const char *ending)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/mountinfo", root);
    FILE *file = fopen(path, "a");
    assert_non_null(file);
    fprintf(file, "37 36 0:33 %s %s%s rw,relatime %s\n", group, root, folder, ending);
    fclose(file);
}

static const char version_2[] = "shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate";

static int cores(void)
{
    char membership[PATH_MAX];
    char mounts[PATH_MAX];
    snprintf(membership, sizeof membership, "%s/membership", root);
    snprintf(mounts, sizeof mounts, "%s/mountinfo", root);
    return heft_cgroup_cores(membership, mounts);
}

static void what_is_missing_or_malformed_is_no_quota(void **state)
{
    (void)state;
    assert_int_equal(cores(), INT_MAX);
    put("membership", "nonsense\n\n1:\n0::/job\n");
    assert_int_equal(cores(), INT_MAX);
    put("mountinfo", "nonsense\n\n - \n1 2 - cgroup2 none rw\n1 2 0:3 / /x\\04 rw - cgroup2\n");
    add_mount("/", "", version_2);
    assert_int_equal(cores(), INT_MAX);
    const char *const limits[] = {"max 100000\n", "", "200000\n", "200000 0\n", "a b\n", NULL};
    for (int i = 0; limits[i]; i++) {
        put("job/cpu.max", limits[i]);
        assert_int_equal(cores(), INT_MAX);
    }
}

static void a_quota_rounds_down_to_at_least_one(void **state)
{
    (void)state;
    add_mount("/", "", version_2);
    put("membership", "0::/\n");
    put("cpu.max", "290000 100000\n");
    assert_int_equal(cores(), 2);
    put("cpu.max", "10000 100000\n");
    assert_int_equal(cores(), 1);
}

static void the_tightest_ancestor_counts(void **state)
{
    (void)state;
    add_mount("/", "", version_2);
    put("membership", "0::/pods/pod/app\n");
    put("pods/other/cpu.max", "100000 100000\n");
    put("cpu.max", "800000 100000\n");
    assert_int_equal(cores(), 8);
    put("pods/cpu.max", "150000 50000\n");
    put("pods/pod/cpu.max", "max 100000\n");
    put("pods/pod/app/cpu.max", "600000 100000\n");
    assert_int_equal(cores(), 3);
}

static void version_1_goes_by_the_cpu_controller(void **state)
{
    (void)state;
    add_mount("/", "/cpu", "- cgroup cgroup rw,cpuset");
    add_mount("/", "/cpuacct,cpu", "- cgroup cgroup rw,cpuacct,cpu");
    put("membership", "5:cpuset:/other\n4:cpuacct,cpu:/job\n0::/\n");
    put("cpu/job/cpu.cfs_quota_us", "100000\n");
    put("cpu/job/cpu.cfs_period_us", "100000\n");
    put("cpuacct,cpu/other/cpu.cfs_quota_us", "100000\n");
    put("cpuacct,cpu/other/cpu.cfs_period_us", "100000\n");
    put("cpuacct,cpu/job/cpu.cfs_quota_us", "-1\n");
    put("cpuacct,cpu/job/cpu.cfs_period_us", "100000\n");
    assert_int_equal(cores(), INT_MAX);
    put("cpuacct,cpu/job/cpu.cfs_quota_us", "400000\n");
    assert_int_equal(cores(), 4);
}

static void a_container_sees_its_own_group_at_the_mount_point(void **state)
{
    (void)state;
    add_mount("/docker/abc", "/own", version_2);
    put("own/cpu.max", "600000 100000\n");
    put("own/worker/cpu.max", "300000 100000\n");
    put("own/docker/cpu.max", "100000 100000\n"); /* a child, for containers within this one */
    put("membership", "0::/docker/abc\n");
    assert_int_equal(cores(), 6);
    put("membership", "0::/docker/abc/worker\n");
    assert_int_equal(cores(), 3);
}

static void a_mount_that_does_not_show_the_group_is_passed_over(void **state)
{
    (void)state;
    add_mount("/job", "/job", version_2);
    add_mount("/", "/namespace", version_2);
    add_mount("/", "/job", "- tmpfs cgroup2 rw");
    put("job/cpu.max", "100000 100000\n");
    put("membership", "0::/jobs\n");
    assert_int_equal(cores(), INT_MAX);
    put("namespace/cpu.max", "200000 100000\n");
    assert_int_equal(cores(), 2);
    put("membership", "0::/../job\n");
    assert_int_equal(cores(), INT_MAX);
}

static void paths_of_mounts_are_unescaped(void **state)
{
    (void)state;
    add_mount("/my\\134x2djob.slice", "/a\\040-\\040b", version_2);
    put("membership", "0::/my\\x2djob.slice/one: two\n");
    put("a - b/one: two/cpu.max", "500000 100000\n");
    assert_int_equal(cores(), 5);
}

#define IN_A_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_FOLDER(what_is_missing_or_malformed_is_no_quota),
        IN_A_FOLDER(a_quota_rounds_down_to_at_least_one),
        IN_A_FOLDER(the_tightest_ancestor_counts),
        IN_A_FOLDER(version_1_goes_by_the_cpu_controller),
        IN_A_FOLDER(a_container_sees_its_own_group_at_the_mount_point),
        IN_A_FOLDER(a_mount_that_does_not_show_the_group_is_passed_over),
        IN_A_FOLDER(paths_of_mounts_are_unescaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
