#ifndef TALKMAP_PROC_PROCFS_NAMESPACES_H
#define TALKMAP_PROC_PROCFS_NAMESPACES_H

#include <stdint.h>
#include <sys/utsname.h>

#include "base/error.h"

/* A visit of the calling thread to a network namespace, before it is confined. A socket that it makes meanwhile stays
 * in that namespace, and keeps it alive until it is closed. */
struct netns_visit {
    uint32_t inode; /* of the visited namespace; never 0 */
    int home;       /* -1 if the thread didn't have to move */
};

/* `path` is NULL for the thread's own namespace, which takes no privilege. On failure the thread has not moved. */
bool netns_enter(const char *path, struct netns_visit *visit, struct error *error);
bool netns_leave(struct netns_visit *visit, struct error *error);

/* The inode of a process's network namespace; 0 if it is gone or /proc refuses. */
uint32_t netns_of_process(uint32_t pid);
/* Its descriptor too, for an errand; else -1 and errno. */
int netns_open(uint32_t pid, uint32_t *inode);
#define OWN_NETNS (-1) /* in place of a descriptor */

/* The kernel gives the machine's first namespaces fixed inode numbers. */
#define FIRST_CGROUP_NAMESPACE 0xeffffffb
#define FIRST_PID_NAMESPACE 0xeffffffc
#define FIRST_USER_NAMESPACE 0xeffffffd

/* What `uname` says in a process's UTS namespace. It needs CAP_SYS_ADMIN. */
bool uname_of_process(uint32_t pid, struct utsname *host);

#endif
