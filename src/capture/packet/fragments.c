#include "capture/packet/fragments.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/list.h"
#include "base/pool.h"
#include "base/table.h"

#define MAX_LENGTH 65535
#define UNIT 8
#define MAX_UNITS ((MAX_LENGTH + 1) / UNIT)
/* Whole datagrams that are remembered, so that a second copy of a fragment is not taken for a loss. */
#define MAX_REMEMBERED 64

struct datagram {
    struct table_link link;
    struct list age;
    struct fragment_key key;
    uint64_t start_ns;
    struct buffer bytes; /* its length is the furthest end so far */
    uint32_t first_cut;  /* where the first stretch begins that the snap length left out */
    uint32_t units;      /* bits set in `present` */
    uint8_t protocol;
    bool has_last;
    bool delivered; /* a copy of it was whole before */
    uint8_t present[MAX_UNITS / 8];
};

struct fragments {
    struct counters *counters;
    struct pool *pool;
    struct table table;
    struct list waiting; /* oldest first */
    struct list remembered;
    size_t remembered_count;
    struct buffer whole; /* the datagram that the caller is reading */
};

struct fragments *fragments_create(struct counters *counters)
{
    struct fragments *fragments = calloc(1, sizeof *fragments);
    if (!fragments)
        return NULL;

    fragments->counters = counters;
    list_init(&fragments->waiting);
    list_init(&fragments->remembered);
    fragments->pool = pool_create(FRAGMENTS_MAX_MEMORY, counters, LIMIT_FRAGMENT_MEMORY);
    if (fragments->pool && table_init(&fragments->table))
        return fragments;
    fragments_destroy(fragments);
    return NULL;
}

static struct datagram *oldest(const struct list *list)
{
    return list_is_empty(list) ? NULL : CONTAINER_OF(list->next, struct datagram, age);
}

/* `limit` counts it, unless that is NO_LIMIT or nothing is lost. */
static void give_up(struct fragments *fragments, struct datagram *datagram, enum limit limit)
{
    if (datagram->delivered)
        fragments->remembered_count--;
    else if (limit != NO_LIMIT)
        counters_hit_limit(fragments->counters, limit, 1);
    table_remove(&fragments->table, &datagram->link);
    list_remove(&datagram->age);
    buffer_release(&datagram->bytes, fragments->pool);
    pool_give(fragments->pool, datagram, sizeof *datagram);
}

static void give_up_old(struct fragments *fragments, struct list *list, uint64_t now_ns, enum limit limit)
{
    list_for_each (link, list) {
        struct datagram *datagram = CONTAINER_OF(link, struct datagram, age);
        if (now_ns != UINT64_MAX && time_between(datagram->start_ns, now_ns) <= FRAGMENTS_TIMEOUT_NS)
            break;
        give_up(fragments, datagram, limit);
    }
}

void fragments_expire(struct fragments *fragments, uint64_t now_ns)
{
    give_up_old(fragments, &fragments->waiting, now_ns, LIMIT_FRAGMENT_TIMEOUT);
    give_up_old(fragments, &fragments->remembered, now_ns, NO_LIMIT);
}

void fragments_destroy(struct fragments *fragments)
{
    if (!fragments)
        return;
    give_up_old(fragments, &fragments->waiting, UINT64_MAX, NO_LIMIT);
    give_up_old(fragments, &fragments->remembered, UINT64_MAX, NO_LIMIT);
    if (fragments->pool)
        buffer_release(&fragments->whole, fragments->pool);
    table_destroy(&fragments->table);
    pool_destroy(fragments->pool);
    free(fragments);
}

/* Leaves room for one more datagram of the largest size, and for the copy that growing it takes. */
static void make_room(struct fragments *fragments)
{
    list_for_each (link, &fragments->waiting) {
        if (pool_used(fragments->pool) < FRAGMENTS_MAX_MEMORY - 4 * (size_t)MAX_LENGTH)
            break;
        give_up(fragments, CONTAINER_OF(link, struct datagram, age), LIMIT_FRAGMENT_MEMORY);
    }
}

static struct datagram *find_or_start(struct fragments *fragments, const struct fragment *fragment)
{
    uint64_t hash = hash_bytes(fragments->table.seed, &fragment->key, sizeof fragment->key);

    table_for_each_match (struct datagram, datagram, link, &fragments->table, hash) {
        if (!memcmp(&datagram->key, &fragment->key, sizeof fragment->key))
            return datagram;
    }
    if (fragments->table.count - fragments->remembered_count >= FRAGMENTS_MAX_DATAGRAMS)
        give_up(fragments, oldest(&fragments->waiting), LIMIT_FRAGMENT_DATAGRAMS);

    struct datagram *datagram = pool_take_zeroed(fragments->pool, sizeof *datagram);
    if (!datagram)
        return NULL;
    datagram->key = fragment->key;
    datagram->start_ns = fragment->time_ns;
    datagram->first_cut = MAX_LENGTH;
    list_init(&datagram->age);
    list_move_to_end(&fragments->waiting, &datagram->age);
    table_insert(&fragments->table, &datagram->link, hash);
    return datagram;
}

/* Empties the datagram and hands over its bytes. */
static struct buffer restart(struct datagram *datagram)
{
    struct buffer bytes = datagram->bytes;

    datagram->bytes = (struct buffer){0};
    datagram->first_cut = MAX_LENGTH;
    datagram->units = 0;
    datagram->has_last = false;
    memset(datagram->present, 0, sizeof datagram->present);
    return bytes;
}

static bool store(struct datagram *datagram, struct pool *pool, const struct fragment *fragment)
{
    struct buffer *bytes = &datagram->bytes;
    uint32_t end = fragment->offset + fragment->bytes.length;

    /* Fragments that disagree on the datagram's length mean that the id has been used again, and what is held is
     * stale. */
    if ((datagram->has_last && end > bytes->length) || (fragment->last && end < bytes->length)) {
        struct buffer stale = restart(datagram);
        buffer_release(&stale, pool);
    }
    size_t length = MAX(end, bytes->length);
    if (!buffer_reserve(bytes, pool, length - bytes->length))
        return false;
    bytes->length = length;
    if (fragment->bytes.captured)
        memcpy(bytes->data + fragment->offset, fragment->bytes.data, fragment->bytes.captured);
    if (fragment->bytes.captured < fragment->bytes.length)
        datagram->first_cut = MIN(datagram->first_cut, fragment->offset + fragment->bytes.captured);

    for (uint32_t unit = fragment->offset / UNIT; unit * UNIT < end; unit++) {
        uint8_t bit = (uint8_t)(1U << unit % 8);
        datagram->units += !(datagram->present[unit / 8] & bit);
        datagram->present[unit / 8] |= bit;
    }
    datagram->has_last |= fragment->last;
    if (!fragment->offset)
        datagram->protocol = fragment->protocol;
    return true;
}

static void deliver(struct fragments *fragments, struct datagram *datagram, struct fragment *fragment)
{
    uint32_t length = (uint32_t)datagram->bytes.length;

    fragment->protocol = datagram->protocol;
    fragment->bytes = (struct span){(const uint8_t *)datagram->bytes.data, MIN(length, datagram->first_cut), length};
    /* It can't be freed sooner, since inside a tunnel the fragment lay in the previous whole datagram. */
    buffer_release(&fragments->whole, fragments->pool);
    fragments->whole = restart(datagram);

    fragments->remembered_count += !datagram->delivered;
    datagram->delivered = true;
    datagram->start_ns = fragment->time_ns;
    list_move_to_end(&fragments->remembered, &datagram->age);
    if (fragments->remembered_count > MAX_REMEMBERED)
        give_up(fragments, oldest(&fragments->remembered), NO_LIMIT);
}

bool fragments_add(struct fragments *fragments, struct fragment *fragment)
{
    uint32_t length = fragment->bytes.length;

    if (!length || length > MAX_LENGTH - fragment->offset || (!fragment->last && length % UNIT))
        return false;
    fragments_expire(fragments, fragment->time_ns);
    make_room(fragments);

    struct datagram *datagram = find_or_start(fragments, fragment);
    if (!datagram || !store(datagram, fragments->pool, fragment))
        return false;
    if (!datagram->has_last || (size_t)datagram->units * UNIT < datagram->bytes.length)
        return false;
    deliver(fragments, datagram, fragment);
    return true;
}
