#include "base/system/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "base/numbers/text.h"

/* The number in the given place on a file's first line; 0 for "max", or if there is no file. */
static int64_t read_number(const char *root, const char *group, const char *name, int place)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s/%s", root, group, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char line[64];
    const char *at = fgets(line, sizeof line, file);
    fclose(file);
    int64_t number = 0;
    for (int i = 0; at && i <= place; i++)
        heft_scan_integer(&at, &number);
    return number;
}

static int64_t quota_of(const char *root, const char *group, bool version_1)
{
    int64_t quota = read_number(root, group, version_1 ? "cpu.cfs_quota_us" : "cpu.max", 0);
    int64_t period = version_1 ? read_number(root, group, "cpu.cfs_period_us", 0)
                               : read_number(root, group, "cpu.max", 1);
    return quota > 0 && period > 0 ? heft_max(quota / period, 1) : INT_MAX;
}

/* Shortens `group` to each ancestor in turn, as far as the mount point. */
static int64_t tightest_quota(const char *root, char *group, bool version_1)
{
    int64_t cores = quota_of(root, group, version_1);
    for (char *slash = strrchr(group, '/'); slash; slash = strrchr(group, '/')) {
        *slash = '\0';
        cores = heft_min(cores, quota_of(root, group, version_1));
    }
    return cores;
}

/* ---- Mounts ---- */

typedef struct mount_entry {
    char *group; /* the one that is seen at the mount point, which in a container is its own */
    char *point;
    char *type;
    char *options;
} mount_entry;

/* Cuts up the list. */
static bool lists_cpu(char *list)
{
    while (list)
        if (strcmp(strsep(&list, ","), "cpu") == 0)
            return true;
    return false;
}

/* The kernel writes white space and backslashes in a path as three octal digits, such as \040. */
static void unescape(char *path)
{
    char *to = path;
    while (*path) {
        if (path[0] == '\\' && strspn(path + 1, "01234567") >= 3) {
            *to++ = (char)((path[1] - '0') << 6 | (path[2] - '0') << 3 | (path[3] - '0'));
            path += 4;
        } else {
            *to++ = *path++;
        }
    }
    *to = '\0';
}

/* A line is: ID PARENT DEVICE ROOT POINT FLAGS [TAG...] - TYPE SOURCE OPTIONS. */
static bool parse_mount(char *line, mount_entry *mount)
{
    char *second_part = strstr(line, " - ");
    if (!second_part)
        return false;
    *second_part = '\0';
    second_part += strlen(" - ");

    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    mount->group = strsep(&line, " ");
    mount->point = strsep(&line, " ");
    mount->type = strsep(&second_part, " ");
    strsep(&second_part, " ");
    mount->options = strsep(&second_part, "\n");
    if (!mount->point || !mount->options)
        return false;
    unescape(mount->group);
    unescape(mount->point);
    return true;
}

static bool holds_quotas(const mount_entry *mount, bool version_1)
{
    if (version_1)
        return strcmp(mount->type, "cgroup") == 0 && lists_cpu(mount->options);
    return strcmp(mount->type, "cgroup2") == 0;
}

/* The group's path from the mount point; NULL if the mount does not show that group. A group
 * outside this process's namespace has a path that starts with "/..". */
static const char *path_within(const mount_entry *mount, const char *group)
{
    size_t length = strcmp(mount->group, "/") == 0 ? 0 : strlen(mount->group);
    if (strncmp(group, mount->group, length) != 0)
        return NULL;
    const char *rest = group + length;
    bool leads_out = strcmp(rest, "/..") == 0 || strncmp(rest, "/../", 4) == 0;
    return (rest[0] == '\0' || rest[0] == '/') && !leads_out ? rest : NULL;
}

/* A hierarchy may be mounted several times, and each mount may show other ancestors. */
static int64_t quota_in_mounts(const char *mounts, const char *group, bool version_1)
{
    FILE *file = fopen(mounts, "re");
    if (!file)
        return INT_MAX;
    int64_t cores = INT_MAX;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        mount_entry mount;
        if (!parse_mount(line, &mount) || !holds_quotas(&mount, version_1))
            continue;
        const char *within = path_within(&mount, group);
        if (!within)
            continue;
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s", within);
        cores = heft_min(cores, tightest_quota(mount.point, path, version_1));
    }
    free(line);
    fclose(file);
    return cores;
}

int heft_cgroup_cores(const char *membership, const char *mounts)
{
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT_MAX;

    /* Each line is NUMBER:CONTROLLERS:GROUP, and version 2 lists no controllers. */
    int64_t cores = INT_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        if (!group)
            continue;
        bool version_1 = controllers[0] != '\0';
        if (!version_1 || lists_cpu(controllers))
            cores = heft_min(cores, quota_in_mounts(mounts, group, version_1));
    }
    fclose(file);
    return (int)cores;
}
