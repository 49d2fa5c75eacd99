#ifndef TALKMAP_CLI_HOST_H
#define TALKMAP_CLI_HOST_H

#include <stdbool.h>
#include <stddef.h>

/* Facts about the machine and this process's place in it. Nothing here changes or attaches anything. */

/* Copies what follows `prefix` and any blanks in the first line of `path` that begins with it. False if none does. */
bool host_read_line(const char *path, const char *prefix, char *text, size_t size);

/* False if cgroup v2 is not mounted. */
bool host_find_cgroup_mount(char *path, size_t size);

enum host_namespace {
    HOST_PID_NAMESPACE,
    HOST_CGROUP_NAMESPACE,
    HOST_USER_NAMESPACE,
};

/* Whether this process is known to be in a namespace other than the machine's first, as in a container. */
bool host_is_inside(enum host_namespace kind);

enum host_need {
    NEED_EBPF = 1,
    NEED_PCAP = 2,
    NEED_NETNS = 4,  /* pcap, to enter another namespace */
    NEED_OWNERS = 8, /* pcap, to name other users' processes */
};

#define HOST_CAPABILITIES_SIZE 160

/* Lists the capabilities for `needs` (of enum host_need) that this process lacks. False if it lacks none. */
bool host_lacks_capabilities(unsigned needs, char text[HOST_CAPABILITIES_SIZE]);

#endif
