#ifndef TALKMAP_PRIVILEGE_ERRANDS_H
#define TALKMAP_PRIVILEGE_ERRANDS_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "talkmap/address.h"

/* All that a confined talkmap may still need more privilege for. Each is done here if it can be, and otherwise by the
 * helper. A failure is -1, NULL or false, with errno. */

/* Opens a file that the command line names, for reading, without waiting for a pipe's writer. */
int errand_open_input(const char *path);
/* The same as a stream, which does wait. `-` is standard input. */
FILE *errand_read_input(const char *path);
/* Gives the command's output mode 0600, or removes it. */
bool errand_seal_output(int output);
bool errand_remove_output(const char *path);

#define ERRAND_MAX_ADDRESSES 8

struct errand_addresses {
    uint32_t count; /* may be more than are listed */
    struct address items[ERRAND_MAX_ADDRESSES];
};

/* `netns` and `uts` are namespaces' descriptors. A socket is netlink, or TCP that doesn't block; its `netns` may be -1
 * for our own. The addresses leave out loopback. */
int errand_open_socket(int netns, int family, int protocol);
bool errand_list_addresses(int netns, struct errand_addresses *addresses);
bool errand_uname(int uts, struct utsname *host);

/* Opens `stack` in a thread's folder of /proc for reading, or locates a range in a `map_files` folder. */
int errand_open_in_proc(int folder, const char *name);

/* A software event. `target` is a thread's id, -1, or if `is_cgroup` a descriptor. */
int errand_open_event(const struct perf_event_attr *attributes, int target, int cpu, bool is_cgroup);
int errand_open_uprobe(int file, uint64_t offset, bool is_return);

/* Whom to act as. Zeroed: as we are. */
struct errand_user {
    uint32_t user;
    uint32_t group;
};

/* `name` begins with `talkmap-` or `.attach_pid`. A file is new, and opened for reading and writing. */
int errand_create_jvm_file(struct errand_user user, int folder, const char *name);
bool errand_remove_jvm_file(struct errand_user user, int folder, const char *name);
/* Connects, without blocking, to a socket whose name begins with `.java_pid`. ENOTSOCK if that is a link or a file. */
int errand_connect_to_jvm(struct errand_user user, int folder, const char *name);
bool errand_send_quit(int pidfd);

#endif
