#ifndef TALKMAP_PROC_ROSTER_SIGHTINGS_H
#define TALKMAP_PROC_ROSTER_SIGHTINGS_H

#include <pthread.h>

#include "proc/identity/name.h"
#include "talkmap/snapshot.h"

#define SIGHTINGS_SLOTS 4096

/* The pids that steps have shown since the roster last looked. Past the cap the longest unseen gives way.
 * Starts zeroed, with its lock initialized. */
struct sightings {
    pthread_mutex_t lock; /* never held over a system call */
    size_t count;
    uint32_t pids[SIGHTINGS_SLOTS]; /* 0 in a free slot */
    uint64_t seen_ns[SIGHTINGS_SLOTS];
    char names[SIGHTINGS_SLOTS][NAME_SIZE];
    char services[SIGHTINGS_SLOTS][NAME_SIZE];
};

struct sighting {
    uint32_t pid;
    uint64_t seen_ns;
    char name[NAME_SIZE]; /* empty for a process that was folded into the node `other` */
    char service[NAME_SIZE];
};

void sightings_add(struct sightings *sightings, const struct snapshot *step, uint64_t now_ns);

/* Takes them out one at a time. `*cursor` starts at 0. False after the last. */
bool sightings_take(struct sightings *sightings, size_t *cursor, struct sighting *sighting);

#endif
