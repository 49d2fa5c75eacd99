#ifndef TALKMAP_CAPTURE_EBPF_EARLY_DATA_H
#define TALKMAP_CAPTURE_EBPF_EARLY_DATA_H

#include "base/list.h"
#include "base/pool.h"
#include "records.h"

/* Holds what was sent before its connection had a socket, by the client's first sequence number. */
struct early_data {
    struct counters *counters;
    struct pool *pool;
    struct list held;
    size_t count;
};

/* False if memory ran out; it must be destroyed either way. */
bool early_data_init(struct early_data *early, struct counters *counters);
void early_data_destroy(struct early_data *early);

void early_data_add(struct early_data *early, const struct data_record *record);
/* Gives `take` the records of one connection, and forgets them. */
void early_data_take(struct early_data *early, uint32_t first,
                     void (*take)(void *taker, const struct data_record *record), void *taker);
/* `now_ns` is in the kernel's clock. */
void early_data_expire(struct early_data *early, uint64_t now_ns);

#endif
