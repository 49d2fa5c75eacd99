#ifndef TALKMAP_PROCESS_H
#define TALKMAP_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

/* Who a process is, from one exec to the next. Made by src/proc/identity/process.h, shared by reference count, and
 * changed only by `process_rename`. The strings are untrusted bytes, never NULL, and empty where unknown. */
struct process {
    uint32_t references;
    uint32_t pid;          /* in talkmap's pid namespace; 0 if it has none there */
    const char *name;      /* what a person calls it: `nginx`, `orders.py`, `shop/index.js` */
    const char *service;   /* what its team calls it; `name` unless something says more */
    const char *user;      /* the name, else the uid in digits */
    const char *unit;      /* the systemd service */
    const char *container; /* the id's first 12 digits */
    const char *pod_uid;
    /* Processes with equal `name` and `home` are one node. It is the steadiest known name of the container or
     * service unit, the same after a restart wherever possible, and empty outside both. */
    const char *home;
    /* Its service does not follow from `name` and `home`, so it parts nodes too. */
    bool service_parts_nodes;
};

/* Both accept NULL. `process_hold` returns its argument. */
struct process *process_hold(struct process *process);
void process_release(struct process *process);

#endif
