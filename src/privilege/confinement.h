#ifndef TALKMAP_PRIVILEGE_CONFINEMENT_H
#define TALKMAP_PRIVILEGE_CONFINEMENT_H

#include <stddef.h>

#include "base/error.h"
#include "privilege/work.h"

#define CONFINEMENT_MAX_REREAD 2

/* What a command will do and touch. The paths outlive the process's threads, and each may be NULL. */
struct confinement_plan {
    unsigned work; /* of enum work */
    const char *const *inputs;
    size_t input_count;
    const char *keylog; /* one more input */
    const char *output; /* open already */
    const char *folder; /* written to throughout the run */
    const char *reread[CONFINEMENT_MAX_REREAD];
};

/* Call it before starting any thread. It starts the helper if one is needed, and from here on each new thread holds
 * only what the work needs. The calling thread keeps all that it has, to attach with. */
bool confinement_prepare(const struct confinement_plan *plan, struct error *error);

/* The calling thread gives up the rest too, and all get the filter of system calls. `unused` is work that turned out
 * not to be done. Only the first call after `confinement_prepare` has an effect. What the system refuses is logged. */
void confinement_enter(unsigned unused);

/* Both, for a command that attaches nothing. */
bool confinement_begin(const struct confinement_plan *plan, struct error *error);

#endif
