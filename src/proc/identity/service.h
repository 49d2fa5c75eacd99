#ifndef TALKMAP_PROC_IDENTITY_SERVICE_H
#define TALKMAP_PROC_IDENTITY_SERVICE_H

#include "naming/naming.h"
#include "proc/identity/cgroup.h"
#include "proc/identity/process.h"

struct service_clues {
    const struct process_facts *facts;
    const char *name;
    struct slice script; /* the path of what an interpreter runs; may be empty */
    const struct cgroup_place *place;
    struct slice container_hostname; /* if it is steady */
};

/* Writes the service of a process that no rule of the user's names. It depends on that process alone. Returns whether
 * the service must part nodes, as it must unless it follows from the name and the home. */
bool service_find(const struct service_clues *clues, char service[SERVICE_SIZE]);

#endif
