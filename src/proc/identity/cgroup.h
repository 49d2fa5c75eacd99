#ifndef TALKMAP_PROC_IDENTITY_CGROUP_H
#define TALKMAP_PROC_IDENTITY_CGROUP_H

#include "talkmap/slice.h"

#define CONTAINER_ID_LENGTH 12
#define POD_UID_SIZE 37

/* What a cgroup's path says of the processes in it. Slices point into the path; all is empty where it says nothing. */
struct cgroup_place {
    char container[CONTAINER_ID_LENGTH + 1]; /* the innermost */
    char pod_uid[POD_UID_SIZE];
    struct slice container_path; /* the path as far as the container's own cgroup */
    struct slice unit;           /* the innermost service, unless that is only the container's runtime */
    /* What tells this unit from others of its name: a user's service manager, or an LXC or nspawn machine. */
    struct slice enclosure;
    bool unit_is_container; /* the service exists to run this one container */
};

/* `path` may lack its first parts. */
struct cgroup_place cgroup_parse(struct slice path);

/* From the text of /proc/PID/cgroup: the v2 path, unless only a v1 path names the container or the unit. */
struct slice cgroup_choose_path(struct slice listing);

#endif
