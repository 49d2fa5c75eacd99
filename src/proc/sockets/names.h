#ifndef TALKMAP_PROC_SOCKETS_NAMES_H
#define TALKMAP_PROC_SOCKETS_NAMES_H

#include "base/error.h"
#include "proc/sockets/finder.h"
#include "talkmap/scope.h"

/* Says who a pid is and whether it is in scope, and remembers that for a moment. */
struct names;

struct named_process {
    struct process *process; /* NULL if it is gone; borrowed until the next question */
    unsigned proofs;         /* of enum scope_proof */
};

/* `scope` is copied. */
struct names *names_create(const struct scope *scope, struct error *error);
/* Accepts NULL. */
void names_destroy(struct names *names);

/* `now_ns` is on the monotonic clock. */
struct named_process names_find(struct names *names, uint32_t pid, uint64_t now_ns);

#endif
