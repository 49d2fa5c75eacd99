#ifndef TALKMAP_PROC_SOCKETS_OWNERS_H
#define TALKMAP_PROC_SOCKETS_OWNERS_H

#include "base/error.h"
#include "proc/sockets/finder.h"
#include "proc/sockets/sockets.h"
#include "talkmap/counters.h"
#include "talkmap/scope.h"

/* Finds the owners of sockets through sock_diag and /proc, within a bounded share of one core. For one thread. */
struct owners;

/* `counters` outlives it; what it can't see is noted there. Only the pids and cgroups of `scope` are used. */
struct owners *owners_create(const struct scope *scope, struct counters *counters, struct error *error);
/* Accepts NULL. */
void owners_destroy(struct owners *owners);

/* Answers for the calling thread's present namespace from now on. At most SCOPE_MAX_VALUES. */
bool owners_add_netns(struct owners *owners, uint32_t netns, struct error *error);
/* Also finds, in whichever namespace has it, an address that the first one only forwards. */
bool owners_add_neighbours(struct owners *owners, struct error *error);

struct owner_finder *owners_finder(struct owners *owners);

/* While it is set, no lookup is deferred, and none counts against the CPU budget. */
void owners_set_unlimited(struct owners *owners, bool unlimited);

/* Set `limit` and zero the rest. The caller frees `sockets`. */
struct old_sockets {
    struct old_socket *sockets;
    size_t count;
    size_t capacity;
    size_t limit;
};

/* Adds the established TCP sockets whose packets would pass `interface` of `netns` (0: any). */
void owners_list_sockets(struct owners *owners, uint32_t netns, uint32_t interface, struct old_sockets *list);

/* Closes the namespaces that have not been used lately. Call it every second or so. */
void owners_release_idle(struct owners *owners);

#endif
