#include "cli/host.h"

#include <linux/capability.h>
#include <mntent.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"

#define BIT(number) (UINT64_C(1) << (number))

static const struct {
    const char *name;
    uint64_t any_of; /* the kernel takes CAP_SYS_ADMIN for the two that were split from it */
    enum host_need need;
} CAPABILITIES[] = {
    {"CAP_BPF", BIT(CAP_BPF) | BIT(CAP_SYS_ADMIN), NEED_EBPF},
    {"CAP_PERFMON", BIT(CAP_PERFMON) | BIT(CAP_SYS_ADMIN), NEED_EBPF},
    {"CAP_NET_ADMIN", BIT(CAP_NET_ADMIN), NEED_EBPF},
    {"CAP_NET_RAW", BIT(CAP_NET_RAW), NEED_PCAP},
    {"CAP_SYS_ADMIN", BIT(CAP_SYS_ADMIN), NEED_NETNS},
    {"CAP_SYS_PTRACE", BIT(CAP_SYS_PTRACE), NEED_OWNERS},
    {"CAP_DAC_READ_SEARCH", BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_DAC_OVERRIDE), NEED_OWNERS},
};

/* The kernel gives the machine's first namespaces fixed inode numbers. */
static const struct {
    const char *path;
    ino_t first_inode;
} NAMESPACES[] = {
    [HOST_PID_NAMESPACE] = {"/proc/self/ns/pid", 0xeffffffc},
    [HOST_CGROUP_NAMESPACE] = {"/proc/self/ns/cgroup", 0xeffffffb},
    [HOST_USER_NAMESPACE] = {"/proc/self/ns/user", 0xeffffffd},
};

bool host_read_line(const char *path, const char *prefix, char *text, size_t size)
{
    FILE *stream = fopen(path, "re");
    char line[512];
    bool found = false;

    if (!stream)
        return false;
    while (!found && fgets(line, sizeof line, stream))
        found = !strncmp(line, prefix, strlen(prefix));
    fclose(stream);
    if (!found)
        return false;
    const char *value = line + strlen(prefix);
    value += strspn(value, " \t");
    snprintf(text, size, "%.*s", (int)strcspn(value, "\n"), value);
    return true;
}

bool host_find_cgroup_mount(char *path, size_t size)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    struct mntent mount;
    char line[4096];
    bool found = false;

    if (!mounts)
        return false;
    while (!found && getmntent_r(mounts, &mount, line, sizeof line))
        found = !strcmp(mount.mnt_type, "cgroup2");
    if (found)
        snprintf(path, size, "%s", mount.mnt_dir);
    endmntent(mounts);
    return found;
}

bool host_is_inside(enum host_namespace kind)
{
    struct stat status;

    return !stat(NAMESPACES[kind].path, &status) && status.st_ino != NAMESPACES[kind].first_inode;
}

bool host_lacks_capabilities(unsigned needs, char text[HOST_CAPABILITIES_SIZE])
{
    char digits[32];
    size_t length = 0;

    text[0] = '\0';
    if (!host_read_line("/proc/self/status", "CapEff:", digits, sizeof digits))
        return false;
    uint64_t held = strtoull(digits, NULL, 16);
    for (size_t index = 0; index < ARRAY_LENGTH(CAPABILITIES); index++) {
        if ((needs & CAPABILITIES[index].need) && !(held & CAPABILITIES[index].any_of))
            length += (size_t)snprintf(text + length, HOST_CAPABILITIES_SIZE - length, "%s%s", length ? ", " : "",
                                       CAPABILITIES[index].name);
    }
    return length > 0;
}
