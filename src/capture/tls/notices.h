#ifndef TALKMAP_CAPTURE_TLS_NOTICES_H
#define TALKMAP_CAPTURE_TLS_NOTICES_H

#include "capture/bounds.h"
#include "proc/procfs/maps.h"

/* Word from the kernel's perf events each time that code is mapped, by exec or dlopen. It stops nobody and costs
 * nothing at any other system call. It is only a hint: some may be lost, and some are from outside the scope. */
struct notices;

typedef void notice_taker(void *taker, uint32_t pid, const struct code_mapping *mapping);

/* Hears of the processes in these cgroups, or of all if `cgroups` is NULL. NULL if the kernel refuses. */
struct notices *notices_open(const struct attach_points *cgroups);
/* Accepts NULL. */
void notices_close(struct notices *notices);

/* Readable when some are waiting. */
int notices_descriptor(const struct notices *notices);
/* False if some were lost. */
bool notices_read(struct notices *notices, notice_taker *take, void *taker);

#endif
