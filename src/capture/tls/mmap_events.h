#ifndef TALKMAP_CAPTURE_TLS_MMAP_EVENTS_H
#define TALKMAP_CAPTURE_TLS_MMAP_EVENTS_H

#include "capture/kernel_scope.h"
#include "proc/procfs/maps.h"

/* The kernel's perf records of code being mapped, by exec or dlopen. They stop no process and cost nothing at any other
 * system call. They are only a hint: some may be lost, and some are from outside the scope. */
struct mmap_events;

typedef void mmap_taker(void *taker, uint32_t pid, const struct code_mapping *mapping);

/* Covers the processes in these cgroups, or all if `cgroups` is NULL. NULL if the kernel refuses. */
struct mmap_events *mmap_events_open(const struct attach_points *cgroups);
/* Accepts NULL. */
void mmap_events_close(struct mmap_events *events);

/* Readable when some are waiting. */
int mmap_events_descriptor(const struct mmap_events *events);
/* False if some were lost. */
bool mmap_events_read(struct mmap_events *events, mmap_taker *take, void *taker);

#endif
