#include "capture/ebpf/early_data.h"

#include <string.h>

#include "base/macros.h"
#include "talkmap/time.h"

#define MEMORY (2 * MIB)
#define MAX_RECORDS 256
#define WAIT_NS SECOND_NS

struct held {
    struct list place;
    struct data_record record; /* its bytes follow */
};

bool early_data_init(struct early_data *early, struct counters *counters)
{
    *early = (struct early_data){.counters = counters, .pool = pool_create(MEMORY, counters, LIMIT_EARLY_DATA)};
    list_init(&early->held);
    return early->pool;
}

void early_data_destroy(struct early_data *early)
{
    early_data_expire(early, UINT64_MAX);
    pool_destroy(early->pool);
}

static void drop(struct early_data *early, struct held *held)
{
    list_remove(&held->place);
    early->count--;
    pool_give(early->pool, held, sizeof *held + held->record.captured);
}

void early_data_add(struct early_data *early, const struct data_record *record)
{
    /* Nearly all that is kept is taken at once. What is left belongs to handshakes that failed. */
    if (early->count == MAX_RECORDS) {
        counters_hit_limit(early->counters, LIMIT_EARLY_DATA, 1);
        drop(early, CONTAINER_OF(early->held.next, struct held, place));
    }
    struct held *held = pool_take(early->pool, sizeof *held + record->captured);
    if (!held)
        return;
    memcpy(&held->record, record, sizeof *record + record->captured);
    list_init(&held->place);
    list_move_to_end(&early->held, &held->place);
    early->count++;
}

void early_data_take(struct early_data *early, uint32_t first,
                     void (*take)(void *taker, const struct data_record *record), void *taker)
{
    list_for_each (link, &early->held) {
        struct held *held = CONTAINER_OF(link, struct held, place);
        if (held->record.conversation != first)
            continue;
        take(taker, &held->record);
        drop(early, held);
    }
}

void early_data_expire(struct early_data *early, uint64_t now_ns)
{
    list_for_each (link, &early->held) {
        struct held *held = CONTAINER_OF(link, struct held, place);
        if (time_between(held->record.time_ns, now_ns) < WAIT_NS)
            break;
        drop(early, held);
    }
}
