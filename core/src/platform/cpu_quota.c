/* Reads the share of the processors that Linux's control groups, and so containers, allow this process. */
#include "kin/unstable/platform.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void read_line(const char *folder, const char *name, char *line, int size) {
    char path[2 * KIN_MAX_PATH];
    FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "r") : NULL;
    if (!file || !fgets(line, size, file)) *line = '\0';
    if (file) (void)fclose(file);
}

/* Returns one group's limit in whole processors, or 0 for none. Version 2 has both numbers in one file. */
static uint32_t limit_of(const char *folder, bool is_version_2) {
    char quota[64], period[64], *rest;
    read_line(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", quota, sizeof quota);
    const long long allowed = strtoll(quota, &rest, 10);
    if (!is_version_2) read_line(folder, "cpu.cfs_period_us", rest = period, sizeof period);
    const long long length = strtoll(rest, NULL, 10);
    if (allowed <= 0 || length <= 0 || allowed / length >= UINT32_MAX) return 0;
    return (uint32_t)((allowed - 1) / length + 1);
}

static uint32_t lower(uint32_t a, uint32_t b) {
    return a == 0 || (b != 0 && b < a) ? b : a;
}

/* A group is limited by those above it too. In a container, the mount's own root is the container's group. */
static uint32_t limit_along(const char *mount, const char *group, bool is_version_2) {
    char folder[2 * KIN_MAX_PATH];
    if (snprintf(folder, sizeof folder, "%s%s", mount, group) >= (int)sizeof folder) return 0;
    uint32_t limit = limit_of(folder, is_version_2);
    for (char *slash; (slash = strrchr(folder + strlen(mount), '/')) != NULL;) {
        *slash = '\0';
        limit = lower(limit, limit_of(folder, is_version_2));
    }
    return limit;
}

uint32_t kin_cpu_quota(const char *groups_file, const char *mount) {
    FILE *file = fopen(groups_file, "r");
    if (!file) return 0;
    uint32_t limit = 0;
    /* Each line is "NUMBER:CONTROLLERS:GROUP", and version 2's names no controllers. */
    for (char line[KIN_MAX_PATH], list[KIN_MAX_PATH + 2], folder[KIN_MAX_PATH]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':'), *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group) continue;
        *group++ = '\0';
        (void)snprintf(list, sizeof list, ",%s,", controllers);
        (void)snprintf(folder, sizeof folder, "%s/cpu", mount);
        if (!*controllers || strstr(list, ",cpu,"))
            limit = lower(limit, limit_along(*controllers ? folder : mount, group, !*controllers));
    }
    (void)fclose(file);
    return limit;
}
