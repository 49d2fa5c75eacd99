#include "proc/roster/sightings.h"

#define WAYS 8

static size_t find_slot(const struct sightings *sightings, uint32_t pid)
{
    size_t first = pid % (SIGHTINGS_SLOTS / WAYS) * WAYS;
    size_t oldest = first;

    for (size_t slot = first; slot < first + WAYS; slot++) {
        if (!sightings->pids[slot] || sightings->pids[slot] == pid)
            return slot;
        if (sightings->seen_ns[slot] < sightings->seen_ns[oldest])
            oldest = slot;
    }
    return oldest;
}

static void keep_name(char kept[NAME_SIZE], const char *name)
{
    *(char *)mempcpy(kept, name, strnlen(name, NAME_SIZE - 1)) = '\0';
}

void sightings_add(struct sightings *sightings, const struct snapshot *step, uint64_t now_ns)
{
    pthread_mutex_lock(&sightings->lock);
    for (const struct snapshot_node *node = step->nodes; node < step->nodes + step->node_count; node++) {
        bool folded = !strcmp(node->name, SNAPSHOT_OTHER);

        for (size_t index = 0; index < node->pid_count; index++) {
            size_t slot = find_slot(sightings, node->pids[index]);
            if (!node->pids[index])
                continue;
            sightings->count += !sightings->pids[slot];
            sightings->pids[slot] = node->pids[index];
            sightings->seen_ns[slot] = now_ns;
            keep_name(sightings->names[slot], folded ? "" : node->name);
            keep_name(sightings->services[slot], folded ? "" : node->service);
        }
    }
    pthread_mutex_unlock(&sightings->lock);
}

bool sightings_take(struct sightings *sightings, size_t *cursor, struct sighting *sighting)
{
    pthread_mutex_lock(&sightings->lock);
    while (sightings->count && *cursor < SIGHTINGS_SLOTS && !sightings->pids[*cursor])
        ++*cursor;
    bool found = sightings->count && *cursor < SIGHTINGS_SLOTS;
    if (found) {
        size_t slot = (*cursor)++;
        sighting->pid = sightings->pids[slot];
        sighting->seen_ns = sightings->seen_ns[slot];
        memcpy(sighting->name, sightings->names[slot], NAME_SIZE);
        memcpy(sighting->service, sightings->services[slot], NAME_SIZE);
        sightings->pids[slot] = 0;
        sightings->count--;
    }
    pthread_mutex_unlock(&sightings->lock);
    return found;
}
