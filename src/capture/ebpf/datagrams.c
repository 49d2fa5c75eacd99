#include "capture/ebpf/datagrams.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/pool.h"
#include "base/table.h"
#include "capture/ebpf/recent_datagrams.h"
#include "talkmap/time.h"

#define MAX_CONVERSATIONS 16384
#define CONVERSATION_MEMORY (4 * MIB)
#define SILENCE_NS (60 * SECOND_NS)
#define MAX_LOOPED 64
#define LOOPED_WAIT_NS (50 * MILLISECOND_NS)
#define FIRST_EPHEMERAL_PORT 32768

/* One watched socket's view of one remote address. */
struct udp_end {
    struct table_link link;
    uint64_t flow; /* 0 if this side is not watched */
    uint64_t owner_key;
    struct udp_conversation *conversation;
};

/* Side 0 is the socket that was seen first. */
struct udp_conversation {
    struct list place;
    struct connection *connection;
    uint64_t active_ns;
    unsigned client_side;
    bool opener_is_connected;
    struct udp_end ends[2];
};

struct datagrams {
    const struct ebpf_context *context;
    struct table ends;
    struct pool *pool;
    struct list conversations; /* the longest silent first */
    size_t count;
    struct datagram_record *late; /* room for OVERFLOW_ENTRIES, while any wait to be put in order */
    size_t late_count;
    struct datagram_record looped[MAX_LOOPED]; /* a queue of those that wait for their sender's record */
    size_t looped_first;
    size_t looped_count;
    struct recent_datagrams recent;
};

struct datagrams *datagrams_create(const struct ebpf_context *context)
{
    struct datagrams *datagrams = calloc(1, sizeof *datagrams);

    if (!datagrams)
        return NULL;
    datagrams->context = context;
    list_init(&datagrams->conversations);
    datagrams->pool = pool_create(CONVERSATION_MEMORY, context->counters, LIMIT_UDP_CONVERSATIONS);
    if (datagrams->pool && table_init(&datagrams->ends))
        return datagrams;
    datagrams_destroy(datagrams, 0);
    return NULL;
}

static struct udp_conversation *longest_silent(const struct datagrams *datagrams)
{
    return CONTAINER_OF(datagrams->conversations.next, struct udp_conversation, place);
}

static void unwatch_end(struct datagrams *datagrams, struct udp_end *end)
{
    if (end->flow)
        table_remove(&datagrams->ends, &end->link);
    end->flow = 0;
}

static void close_oldest(struct datagrams *datagrams, enum connection_end end, uint64_t now_ns)
{
    struct udp_conversation *conversation = longest_silent(datagrams);

    connection_close(conversation->connection, end, now_ns);
    for (size_t side = 0; side < 2; side++)
        unwatch_end(datagrams, &conversation->ends[side]);
    list_remove(&conversation->place);
    pool_give(datagrams->pool, conversation, sizeof *conversation);
    datagrams->count--;
}

static struct udp_end *find_end(const struct datagrams *datagrams, uint64_t flow)
{
    uint64_t hash = hash_word(datagrams->ends.seed, flow);

    table_for_each_match (struct udp_end, end, link, &datagrams->ends, hash) {
        if (end->flow == flow)
            return end;
    }
    return NULL;
}

static unsigned side_of(const struct udp_end *end)
{
    return end != end->conversation->ends;
}

static struct udp_end *peer_of(const struct udp_end *end)
{
    return &end->conversation->ends[!side_of(end)];
}

static bool is_to_group(const struct datagram_record *record)
{
    const struct endpoints *endpoints = &record->endpoints;
    struct address destination =
        address_from_ipv6(record->flags & DATAGRAM_SENT ? endpoints->remote_ip : endpoints->local_ip, 0);

    return (record->flags & DATAGRAM_LOOPED) || address_is_group(&destination);
}

static void name_end(struct datagrams *datagrams, struct udp_end *end, const struct datagram_record *record)
{
    struct party party =
        party_of_local(&record->endpoints, ebpf_owners_find(datagrams->context->owners, &record->owner));

    end->owner_key = record->owner.key;
    connection_set_party(end->conversation->connection, side_of(end), &party);
}

static struct udp_end *watch_end(struct datagrams *datagrams, struct udp_conversation *conversation, unsigned side,
                                 const struct datagram_record *record)
{
    struct udp_end *end = &conversation->ends[side];

    unwatch_end(datagrams, end);
    *end = (struct udp_end){.flow = record->flow, .conversation = conversation};
    table_insert(&datagrams->ends, &end->link, hash_word(datagrams->ends.seed, end->flow));
    name_end(datagrams, end, record);
    return end;
}

/* The first to send is the client, unless the ports say that this datagram is an answer. */
static bool is_from_client(const struct datagram_record *record)
{
    bool sent = record->flags & DATAGRAM_SENT;
    uint16_t source = sent ? record->endpoints.local_port : record->endpoints.remote_port;
    uint16_t destination = sent ? record->endpoints.remote_port : record->endpoints.local_port;

    if (record->flags & DATAGRAM_CONNECTED)
        return sent;
    return is_to_group(record) || source >= FIRST_EPHEMERAL_PORT || destination < FIRST_EPHEMERAL_PORT;
}

static struct udp_end *open_conversation(struct datagrams *datagrams, const struct datagram_record *record,
                                         uint64_t time_ns)
{
    if (datagrams->count == MAX_CONVERSATIONS) {
        counters_hit_limit(datagrams->context->counters, LIMIT_UDP_CONVERSATIONS, 1);
        close_oldest(datagrams, CONNECTION_ENDED, time_ns);
    }
    struct udp_conversation *conversation = pool_take_zeroed(datagrams->pool, sizeof *conversation);
    if (!conversation)
        return NULL;
    conversation->connection = connection_open(datagrams->context->flow, TRANSPORT_UDP, NULL, time_ns);
    if (!conversation->connection) {
        pool_give(datagrams->pool, conversation, sizeof *conversation);
        return NULL;
    }
    list_init(&conversation->place);
    datagrams->count++;

    struct party remote = party_of_remote(&record->endpoints, NULL);
    conversation->ends[1].conversation = conversation;
    conversation->client_side = is_from_client(record) != !!(record->flags & DATAGRAM_SENT);
    conversation->opener_is_connected = record->flags & DATAGRAM_CONNECTED;
    connection_set_client(conversation->connection, conversation->client_side, false);
    connection_set_party(conversation->connection, 1, &remote);
    connection_establish(conversation->connection, true);
    return watch_end(datagrams, conversation, 0, record);
}

/* Makes the socket that received `record` the peer of `sender`. `end` is its place so far, if it has one. */
static void pair(struct datagrams *datagrams, struct udp_end *sender, struct udp_end *end,
                 const struct datagram_record *record)
{
    struct udp_conversation *conversation = sender->conversation;
    bool server_is_new = !end && side_of(sender) == conversation->client_side;

    if (peer_of(sender)->flow && !server_is_new)
        return;
    /* A new client may have the port of an earlier one. */
    if (end)
        unwatch_end(datagrams, end);
    /* A client need not connect its socket, but one that is connected to an unconnected one is a client. */
    if (!side_of(sender) && !conversation->opener_is_connected && (record->flags & DATAGRAM_CONNECTED)) {
        conversation->client_side = 1;
        connection_set_client(conversation->connection, 1, false);
    }
    watch_end(datagrams, conversation, !side_of(sender), record);
}

/* True if the sender's record has already counted this datagram. */
static bool join_sender(struct datagrams *datagrams, struct udp_end *end, const struct datagram_record *record)
{
    struct recent_datagram *sent = recent_datagrams_find(&datagrams->recent, record);

    /* Of the datagrams that GSO makes of one, only the first has its fingerprint. */
    if (!sent)
        return end && peer_of(end)->flow;
    struct udp_end *sender = find_end(datagrams, sent->flow);
    if (sender && !sent->delivered && !is_to_group(record))
        pair(datagrams, sender, end, record);
    sent->delivered = true;
    return true;
}

static uint32_t hash_route(const struct datagrams *datagrams, struct party from, struct party to)
{
    uint64_t hash = hash_bytes(datagrams->ends.seed + from.netns, &from.address, sizeof from.address);

    return (uint32_t)hash_bytes(hash, &to.address, sizeof to.address);
}

/* A server's overflow total covers all the clients that used one port in turn, but has only the first one's
 * fingerprint. So the others find it by address. True if the peer is watched. */
static bool join_total(struct datagrams *datagrams, const struct udp_end *end, const struct datagram_record *record)
{
    struct party remote = party_of_remote(&record->endpoints, NULL);
    struct datagram_record mirror = *record;

    mirror.fingerprint = hash_route(datagrams, remote, party_of_local(&record->endpoints, NULL));
    mirror.time_ns = 0;
    const struct recent_datagram *total = recent_datagrams_find(&datagrams->recent, &mirror);
    const struct udp_end *peer = total ? find_end(datagrams, total->flow) : NULL;
    if (peer && !peer_of(end)->flow)
        connection_set_party(end->conversation->connection, !side_of(end),
                             connection_party(peer->conversation->connection, side_of(peer)));
    return peer;
}

static void note_total(struct datagrams *datagrams, struct datagram_record total)
{
    total.fingerprint =
        hash_route(datagrams, party_of_local(&total.endpoints, NULL), party_of_remote(&total.endpoints, NULL));
    if (!(total.flags & DATAGRAM_OUTSIDE))
        recent_datagrams_add(&datagrams->recent, &total);
}

static void ask_for_less(struct datagrams *datagrams, const struct udp_end *end)
{
    if (end->flow && connection_appetite(end->conversation->connection) == APPETITE_NONE)
        datagrams->context->shared->slots[slot_index(end->flow)].count_only = slot_tag(end->flow);
}

static void take_datagram(struct datagrams *datagrams, const struct datagram_record *record)
{
    uint64_t time_ns = record->time_ns + datagrams->context->boot_ns;
    struct udp_end *end = find_end(datagrams, record->flow);
    bool sent = record->flags & DATAGRAM_SENT;

    if (record->flags & DATAGRAM_OUTSIDE) {
        if (end && !peer_of(end)->flow && !is_to_group(record))
            name_end(datagrams, peer_of(end), record);
        return;
    }
    if (end && record->owner.key != end->owner_key)
        name_end(datagrams, end, record);
    if (!sent && join_sender(datagrams, end, record))
        return;
    if (!end)
        end = open_conversation(datagrams, record, time_ns);
    if (!end)
        return;
    if (sent)
        recent_datagrams_add(&datagrams->recent, record);
    if ((record->flags & DATAGRAM_LATE) && join_total(datagrams, end, record) && !sent)
        return;

    struct udp_conversation *conversation = end->conversation;
    struct slice payload = {(const char *)(record + 1), record->captured};
    conversation->active_ns = MAX(conversation->active_ns, time_ns);
    list_move_to_end(&datagrams->conversations, &conversation->place);
    /* A record from the overflow table may stand for gigabytes. */
    uint64_t left = record->length;
    do {
        uint32_t length = (uint32_t)MIN(left, UINT32_MAX);
        connection_add_datagram(conversation->connection, side_of(end) ^ !sent, time_ns, length, payload);
        left -= length;
    } while (left);
    ask_for_less(datagrams, end);
    ask_for_less(datagrams, peer_of(end));
}

/* The description of a peer has the time of the datagram that it follows. */
static int compare_times(const void *one, const void *other)
{
    const struct datagram_record *left = one;
    const struct datagram_record *right = other;

    if (left->time_ns != right->time_ns)
        return left->time_ns < right->time_ns ? -1 : 1;
    return (left->flags & DATAGRAM_OUTSIDE) - (right->flags & DATAGRAM_OUTSIDE);
}

/* Only in the order of their first datagrams do the totals tell who asked and who answered. */
static void take_late(struct datagrams *datagrams)
{
    if (!datagrams->late)
        return;
    qsort(datagrams->late, datagrams->late_count, sizeof *datagrams->late, compare_times);
    for (size_t index = 0; index < datagrams->late_count; index++) {
        take_datagram(datagrams, &datagrams->late[index]);
        note_total(datagrams, datagrams->late[index]);
    }
    free(datagrams->late);
    datagrams->late = NULL;
    datagrams->late_count = 0;
}

static void take_looped(struct datagrams *datagrams)
{
    take_datagram(datagrams, &datagrams->looped[datagrams->looped_first]);
    datagrams->looped_first = (datagrams->looped_first + 1) % MAX_LOOPED;
    datagrams->looped_count--;
}

static void hold_looped(struct datagrams *datagrams, const struct datagram_record *record)
{
    if (datagrams->looped_count == MAX_LOOPED)
        take_looped(datagrams);
    struct datagram_record *held =
        &datagrams->looped[(datagrams->looped_first + datagrams->looped_count++) % MAX_LOOPED];
    *held = *record;
    held->captured = 0;
}

void datagrams_add(struct datagrams *datagrams, const struct datagram_record *record)
{
    bool late = record->flags & DATAGRAM_LATE;

    if (!late || datagrams->late_count == OVERFLOW_ENTRIES)
        take_late(datagrams);
    if (late && !datagrams->late)
        datagrams->late = reallocarray(NULL, OVERFLOW_ENTRIES, sizeof *record);
    if (record->flags & DATAGRAM_LOOPED)
        hold_looped(datagrams, record);
    else if (datagrams->late)
        datagrams->late[datagrams->late_count++] = *record;
    else
        take_datagram(datagrams, record);
}

void datagrams_add_activity(struct datagrams *datagrams, uint64_t flow, const struct activity *activity)
{
    const struct udp_end *end = find_end(datagrams, flow);

    if (end)
        connection_add_activity(end->conversation->connection, side_of(end), activity);
}

void datagrams_expire(struct datagrams *datagrams, uint64_t now_ns)
{
    take_late(datagrams);
    while (datagrams->looped_count &&
           time_between(datagrams->looped[datagrams->looped_first].time_ns + datagrams->context->boot_ns, now_ns) >=
               LOOPED_WAIT_NS)
        take_looped(datagrams);
    while (datagrams->count && time_between(longest_silent(datagrams)->active_ns, now_ns) >= SILENCE_NS)
        close_oldest(datagrams, CONNECTION_ENDED, now_ns);
}

void datagrams_destroy(struct datagrams *datagrams, uint64_t now_ns)
{
    if (!datagrams)
        return;
    take_late(datagrams);
    while (datagrams->looped_count)
        take_looped(datagrams);
    while (datagrams->count)
        close_oldest(datagrams, CONNECTION_WATCH_OVER, now_ns);
    table_destroy(&datagrams->ends);
    pool_destroy(datagrams->pool);
    free(datagrams);
}
