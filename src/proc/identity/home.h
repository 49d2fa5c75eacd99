#ifndef TALKMAP_PROC_IDENTITY_HOME_H
#define TALKMAP_PROC_IDENTITY_HOME_H

#include "proc/identity/cgroup.h"
#include "proc/identity/files.h"

#define HOME_SIZE 640
#define HOME_MAX_CLAIMS 1024

/* Records that a container runs a program under a stable name: a pod's uid or a hostname. */
struct home_claim {
    uint64_t key;      /* of the stable name and the program's */
    uint64_t last_use; /* as a value of `calls` */
    uint32_t pid;
    bool holder; /* false if another live container had the name first */
    char container[CONTAINER_ID_LENGTH + 1];
    char path[256]; /* of its cgroup */
};

/* Two containers may share a stable name: they are in one pod, or were given one hostname. So the name goes to one at a
 * time, and passes on only when that one is gone. Past the cap the least used claim is forgotten. Starts zeroed, but
 * for `hostname`. */
struct homes {
    char hostname[HOST_NAME_MAX + 1]; /* this machine's, which says nothing of a container */
    uint64_t calls;
    size_t count;
    struct home_claim claims[HOME_MAX_CLAIMS];
};

/* A container's hostname if that lasts over a restart; else empty. */
struct slice homes_steady_hostname(const struct homes *homes, struct slice hostname, const struct cgroup_place *place);
/* systemd starts `sshd@7-10.0.0.1:22-10.0.0.9:50312.service` for each connection; they are all `sshd`. */
struct slice home_steady_unit(struct slice unit);

/* Writes the `home` of `struct process`. `scratch` must not hold `facts`. */
void homes_find(struct homes *homes, struct process_files *scratch, const struct process_facts *facts,
                const struct cgroup_place *place, const char *name, char home[HOME_SIZE]);

#endif
