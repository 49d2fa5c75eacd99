#include "capture/ebpf/datagrams.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/pool.h"
#include "base/table.h"
#include "talkmap/time.h"

#define MAX_CONVERSATIONS 16384
#define CONVERSATION_MEMORY (4 * MIB)
#define SILENCE_NS (60 * SECOND_NS)
#define RECENT_COUNT 1024
#define DELIVERY_NS SECOND_NS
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
    struct udp_end ends[2];
};

/* A datagram that a watched socket sent, and that another may be about to receive. */
struct recent_datagram {
    uint64_t flow;
    uint64_t time_ns;
    uint32_t fingerprint;
    uint16_t source_port;
    uint16_t destination_port;
};

struct datagrams {
    struct ebpf_context context;
    struct table ends;
    struct pool *pool;
    struct list conversations; /* the longest silent first */
    size_t count;
    struct recent_datagram recent[RECENT_COUNT];
};

struct datagrams *datagrams_create(const struct ebpf_context *context)
{
    struct datagrams *datagrams = calloc(1, sizeof *datagrams);

    if (!datagrams)
        return NULL;
    datagrams->context = *context;
    list_init(&datagrams->conversations);
    datagrams->pool = pool_create(CONVERSATION_MEMORY, context->counters, "udp_conversations");
    if (datagrams->pool && table_init(&datagrams->ends))
        return datagrams;
    datagrams_destroy(datagrams, 0);
    return NULL;
}

static struct udp_conversation *longest_silent(const struct datagrams *datagrams)
{
    return CONTAINER_OF(datagrams->conversations.next, struct udp_conversation, place);
}

static void close_oldest(struct datagrams *datagrams, enum connection_end end, uint64_t now_ns)
{
    struct udp_conversation *conversation = longest_silent(datagrams);

    connection_close(conversation->connection, end, now_ns);
    for (size_t side = 0; side < 2; side++) {
        if (conversation->ends[side].flow)
            table_remove(&datagrams->ends, &conversation->ends[side].link);
    }
    list_remove(&conversation->place);
    pool_give(datagrams->pool, conversation, sizeof *conversation);
    datagrams->count--;
}

void datagrams_destroy(struct datagrams *datagrams, uint64_t now_ns)
{
    if (!datagrams)
        return;
    while (datagrams->count)
        close_oldest(datagrams, CONNECTION_WATCH_OVER, now_ns);
    table_destroy(&datagrams->ends);
    pool_destroy(datagrams->pool);
    free(datagrams);
}

void datagrams_expire(struct datagrams *datagrams, uint64_t now_ns)
{
    while (datagrams->count && time_between(longest_silent(datagrams)->active_ns, now_ns) >= SILENCE_NS)
        close_oldest(datagrams, CONNECTION_ENDED, now_ns);
}

static struct udp_end *find_end(const struct datagrams *datagrams, uint64_t flow)
{
    uint64_t hash = hash_word(datagrams->ends.seed, flow);

    for (struct table_link *link = table_find(&datagrams->ends, hash); link; link = table_find_next(link)) {
        struct udp_end *end = CONTAINER_OF(link, struct udp_end, link);
        if (end->flow == flow)
            return end;
    }
    return NULL;
}

static unsigned side_of(const struct udp_end *end)
{
    return end != end->conversation->ends;
}

static void name_end(struct datagrams *datagrams, struct udp_end *end, const struct datagram_record *record)
{
    struct party party =
        party_of_local(&record->endpoints, ebpf_owners_find(datagrams->context.owners, &record->owner));

    end->owner_key = record->owner.key;
    connection_set_party(end->conversation->connection, side_of(end), &party);
}

static struct udp_end *watch_end(struct datagrams *datagrams, struct udp_conversation *conversation, unsigned side,
                                 const struct datagram_record *record)
{
    struct udp_end *end = &conversation->ends[side];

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
    return source >= FIRST_EPHEMERAL_PORT || destination < FIRST_EPHEMERAL_PORT;
}

static struct udp_end *open_conversation(struct datagrams *datagrams, const struct datagram_record *record,
                                         uint64_t time_ns)
{
    if (datagrams->count == MAX_CONVERSATIONS) {
        counters_hit_limit(datagrams->context.counters, "udp_conversations", 1);
        close_oldest(datagrams, CONNECTION_ENDED, time_ns);
    }
    struct udp_conversation *conversation = pool_take_zeroed(datagrams->pool, sizeof *conversation);
    if (!conversation)
        return NULL;
    conversation->connection = connection_open(datagrams->context.flow, TRANSPORT_UDP, NULL, time_ns);
    if (!conversation->connection) {
        pool_give(datagrams->pool, conversation, sizeof *conversation);
        return NULL;
    }
    list_init(&conversation->place);
    datagrams->count++;

    struct party remote = party_of_remote(&record->endpoints, NULL);
    connection_set_client(conversation->connection, is_from_client(record) != !!(record->flags & DATAGRAM_SENT), false);
    connection_set_party(conversation->connection, 1, &remote);
    connection_establish(conversation->connection, true);
    return watch_end(datagrams, conversation, 0, record);
}

/* The watched socket that sent what `record` received, if there is one. NAT may have changed one of the ports. */
static struct udp_end *find_sender(struct datagrams *datagrams, const struct datagram_record *record)
{
    const struct recent_datagram *recent = &datagrams->recent[record->fingerprint % RECENT_COUNT];

    if (!recent->flow || recent->fingerprint != record->fingerprint ||
        time_between(recent->time_ns, record->time_ns) > DELIVERY_NS)
        return NULL;
    if (recent->source_port != record->endpoints.remote_port &&
        recent->destination_port != record->endpoints.local_port)
        return NULL;
    /* An echo from afar has the same bytes, and comes back to the socket that sent them. */
    bool echo = recent->source_port == record->endpoints.local_port &&
                recent->destination_port == record->endpoints.remote_port;
    if (recent->flow == record->flow || (echo && recent->source_port != recent->destination_port))
        return NULL;
    return find_end(datagrams, recent->flow);
}

/* True if the sender's record has already counted this datagram. */
static bool join_sender(struct datagrams *datagrams, struct udp_end *end, const struct datagram_record *record)
{
    if (end && end->conversation->ends[!side_of(end)].flow)
        return true;
    struct udp_end *sender = find_sender(datagrams, record);
    if (!sender)
        return false;
    struct address destination = party_of_local(&record->endpoints, NULL).address;
    if (!end && !sender->conversation->ends[1].flow && !address_is_group(&destination))
        watch_end(datagrams, sender->conversation, 1, record);
    return true;
}

void datagrams_add(struct datagrams *datagrams, const struct datagram_record *record)
{
    uint64_t time_ns = record->time_ns + datagrams->context.boot_ns;
    struct udp_end *end = find_end(datagrams, record->flow);
    bool sent = record->flags & DATAGRAM_SENT;

    if (end && record->owner.key != end->owner_key)
        name_end(datagrams, end, record);
    if (!sent && join_sender(datagrams, end, record))
        return;
    if (!end)
        end = open_conversation(datagrams, record, time_ns);
    if (!end)
        return;
    if (sent) {
        datagrams->recent[record->fingerprint % RECENT_COUNT] =
            (struct recent_datagram){record->flow, record->time_ns, record->fingerprint, record->endpoints.local_port,
                                     record->endpoints.remote_port};
    }

    struct udp_conversation *conversation = end->conversation;
    struct slice payload = {(const char *)(record + 1), record->captured};
    conversation->active_ns = time_ns;
    list_move_to_end(&datagrams->conversations, &conversation->place);
    /* A record from the overflow table may stand for gigabytes. */
    uint64_t left = record->length;
    do {
        uint32_t length = (uint32_t)MIN(left, UINT32_MAX);
        connection_add_datagram(conversation->connection, side_of(end) ^ !sent, time_ns, length, payload);
        left -= length;
    } while (left);
    if (connection_appetite(conversation->connection) == APPETITE_NONE)
        datagrams->context.shared->slots[slot_index(record->flow)].count_only = slot_tag(record->flow);
}
