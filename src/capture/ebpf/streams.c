#include "capture/ebpf/streams.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/pool.h"
#include "base/table.h"
#include "capture/ebpf/early_data.h"
#include "talkmap/time.h"

/* Past the cap a connection is not parsed, but its closing totals still count. They need room for a moment. */
#define CLOSING_RESERVE 32768
#define STREAM_MEMORY (16 * MIB)
/* A socket can close before its local peer has been established on another CPU. */
#define LINGER_NS (50 * MILLISECOND_NS)
/* A process may read plaintext after its socket has closed. */
#define PLAINTEXT_LINGER_NS SECOND_NS
#define OWNER_WAIT_NS (200 * MILLISECOND_NS)

enum end_state {
    END_UNSEEN,
    END_OUTSIDE, /* named, and out of scope */
    END_OPEN,
    END_CLOSED,
};

struct stream_end {
    uint64_t owner_key;
    uint32_t retransmits;
    enum end_state state;
};

struct stream_entry {
    struct table_link link;
    struct list place; /* in one of the lists of `struct streams` */
    uint64_t conversation;
    struct connection *connection;
    uint64_t closed_ns;
    uint64_t ownerless_since_ns;
    struct stream_end ends[2];
    bool unix_socket;
    bool paired;
    bool ending;
    bool timed; /* an end has described the handshake */
    bool turns_only;
    bool plaintext;
    bool missed; /* by the last sweep */
    bool hidden; /* its owner is outside talkmap's pid namespace, where no scan reaches */
};

struct streams {
    const struct ebpf_context *context;
    struct table table;
    struct pool *pool;
    struct list live[2];      /* TCP, Unix */
    struct list unconfirmed;  /* not yet found by the sweep that is under way */
    struct list lingering[2]; /* without plaintext, with */
    size_t unix_count;
    bool unix_backlog; /* the sweep found a listener with connections to accept */
    struct early_data early;
};

struct streams *streams_create(const struct ebpf_context *context)
{
    struct streams *streams = calloc(1, sizeof *streams);

    if (!streams)
        return NULL;
    streams->context = context;
    list_init(&streams->live[0]);
    list_init(&streams->live[1]);
    list_init(&streams->unconfirmed);
    list_init(&streams->lingering[0]);
    list_init(&streams->lingering[1]);
    streams->pool = pool_create(STREAM_MEMORY, context->counters, LIMIT_CONNECTIONS);
    if (early_data_init(&streams->early, context->counters) && streams->pool && table_init(&streams->table))
        return streams;
    streams_destroy(streams, 0);
    return NULL;
}

static void close_entry(struct streams *streams, struct stream_entry *entry, enum connection_end end, uint64_t time_ns)
{
    connection_close(entry->connection, end, time_ns);
    /* If ended conversations stayed in the kernel's LRU table, they would evict idle ones. */
    if (entry->plaintext)
        bpf_map_delete_elem(streams->context->tls_streams, &entry->conversation);
    streams->unix_count -= entry->unix_socket;
    table_remove(&streams->table, &entry->link);
    list_remove(&entry->place);
    pool_give(streams->pool, entry, sizeof *entry);
}

void streams_destroy(struct streams *streams, uint64_t now_ns)
{
    if (!streams)
        return;
    streams_expire(streams, UINT64_MAX);
    streams_begin_sweep(streams, true);
    list_for_each (link, &streams->unconfirmed) {
        struct stream_entry *entry = CONTAINER_OF(link, struct stream_entry, place);
        close_entry(streams, entry, entry->unix_socket && entry->ending ? CONNECTION_ENDED : CONNECTION_WATCH_OVER,
                    now_ns);
    }
    table_destroy(&streams->table);
    pool_destroy(streams->pool);
    early_data_destroy(&streams->early);
    free(streams);
}

static struct stream_entry *find_entry(const struct streams *streams, uint64_t conversation)
{
    uint64_t hash = hash_word(streams->table.seed, conversation);

    table_for_each_match (struct stream_entry, entry, link, &streams->table, hash) {
        if (entry->conversation == conversation)
            return entry;
    }
    return NULL;
}

static void tell_appetite(struct streams *streams, struct stream_entry *entry)
{
    enum appetite appetite = connection_appetite(entry->connection);

    if (appetite == APPETITE_ALL && !entry->turns_only)
        return;
    struct slot *slot = &streams->context->shared->slots[slot_index(entry->conversation)];
    entry->turns_only = appetite == APPETITE_TURNS;
    if (appetite == APPETITE_NONE)
        slot->count_only = slot_tag(entry->conversation);
    else
        slot->turns_only = entry->turns_only ? slot_tag(entry->conversation) : 0;
}

static struct segment segment_of(const struct streams *streams, const struct data_record *record)
{
    return (struct segment){
        .time_ns = record->time_ns + streams->context->boot_ns,
        .sequence = record->sequence,
        .acknowledgement = record->acknowledgement,
        .length = record->length,
        .flags = (record->flags & DATA_ACK ? SEGMENT_ACK : 0U) | (record->flags & DATA_FIN ? SEGMENT_FIN : 0U) |
                 (record->flags & DATA_ORDERED ? SEGMENT_ORDERED : 0U) |
                 (record->flags & DATA_SKIPPED ? SEGMENT_SKIPPED : 0U),
        .payload = {(const char *)(record + 1), record->captured},
    };
}

static void add_segment(struct streams *streams, struct stream_entry *entry, unsigned side,
                        const struct data_record *record)
{
    struct segment segment = segment_of(streams, record);

    connection_add_segment(entry->connection, side, &segment);
    tell_appetite(streams, entry);
}

/* A socket that is sent more and more, and sends nothing, gets its owner only from the hook in every read. */
static void note_ownerless_data(struct streams *streams, struct stream_entry *entry, uint64_t time_ns)
{
    if (!entry->ownerless_since_ns)
        entry->ownerless_since_ns = time_ns;
    else if (time_between(entry->ownerless_since_ns, time_ns) > OWNER_WAIT_NS)
        streams->context->shared->lengths_wanted = LENGTHS_FOR_LONG;
}

void streams_add_data(struct streams *streams, const struct data_record *record)
{
    struct stream_entry *entry = find_entry(streams, record->conversation);
    unsigned side = record->flags & DATA_SIDE;

    if (!entry)
        return;
    if (!entry->ends[!side].owner_key && entry->ends[!side].state == END_OPEN && record->length)
        note_ownerless_data(streams, entry, record->time_ns);
    add_segment(streams, entry, side, record);
}

void streams_add_activity(struct streams *streams, uint64_t conversation, unsigned side,
                          const struct activity *activity)
{
    struct stream_entry *entry = find_entry(streams, conversation);

    if (entry)
        connection_add_activity(entry->connection, side, activity);
}

void streams_add_refused_data(struct streams *streams, const struct data_record *record)
{
    struct stream_entry *entry = find_entry(streams, record->conversation);
    struct segment segment = segment_of(streams, record);

    if (entry)
        connection_add_refused(entry->connection, record->flags & DATA_SIDE, segment.payload, segment.time_ns);
}

void streams_add_plaintext(struct streams *streams, const struct data_record *record)
{
    struct stream_entry *entry = find_entry(streams, record->conversation);
    struct segment segment = segment_of(streams, record);
    uint64_t whole_since_ns = record->kind == RECORD_PLAINTEXT_START ? record->whole_since_ns : 0;

    if (!entry)
        return;
    if (record->kind == RECORD_PLAINTEXT_START && entry->plaintext)
        counters_hit_limit(streams->context->counters, LIMIT_TLS_PLAINTEXT, 1);
    /* A start record is dropped if it precedes its connection, so the first plaintext also starts the stream. */
    if (record->kind == RECORD_PLAINTEXT_START || !entry->plaintext)
        connection_start_plaintext(entry->connection, whole_since_ns ? whole_since_ns + streams->context->boot_ns : 0);
    entry->plaintext = true;
    if (record->kind == RECORD_PLAINTEXT &&
        !connection_add_plaintext(entry->connection, record->flags & DATA_SIDE, &segment))
        streams->context->shared->plaintext_unwanted[slot_index(entry->conversation)] = slot_tag(entry->conversation);
}

void streams_add_early_data(struct streams *streams, const struct data_record *record)
{
    early_data_add(&streams->early, record);
}

struct client_end {
    struct streams *streams;
    struct stream_entry *entry;
    unsigned side;
};

static void add_early_segment(void *taker, const struct data_record *record)
{
    const struct client_end *client = taker;

    add_segment(client->streams, client->entry, client->side, record);
}

static void take_early_data(struct streams *streams, struct stream_entry *entry, const struct socket_record *record)
{
    bool server = record->flags & SOCKET_SERVER;

    early_data_take(&streams->early, server ? record->first_received : record->first_sent, add_early_segment,
                    &(struct client_end){streams, entry, (record->flags & SOCKET_SIDE) ^ server});
}

void streams_add_unix_total(struct streams *streams, const struct unix_total_record *record)
{
    struct stream_entry *entry = find_entry(streams, record->conversation);

    if (entry)
        connection_set_total(entry->connection, record->flags & DATA_SIDE,
                             &(struct stream_total){.total = record->total},
                             record->time_ns + streams->context->boot_ns);
}

static const char *show_path(const char *path, char shown[UNIX_PATH_SIZE])
{
    size_t length = UNIX_PATH_SIZE - 1;

    memcpy(shown, path, length);
    if (path[0])
        length = strnlen(path, length);
    while (length && !shown[length - 1])
        length--;
    shown[length] = '\0';
    for (size_t index = 0; !path[0] && index < length; index++) {
        if (!shown[index])
            shown[index] = '@';
    }
    return shown;
}

static struct stream_entry *open_entry(struct streams *streams, const struct socket_record *record, const char *path)
{
    const struct ebpf_context *context = streams->context;
    unsigned side = record->flags & SOCKET_SIDE;
    char shown[UNIX_PATH_SIZE];

    if (streams->table.count >= FLOW_MAX_CONNECTIONS + (record->flags & SOCKET_CLOSED ? CLOSING_RESERVE : 0U)) {
        counters_hit_limit(context->counters, LIMIT_CONNECTIONS, 1);
        return NULL;
    }
    struct stream_entry *entry = pool_take(streams->pool, sizeof *entry);
    struct connection *connection =
        connection_open(context->flow, path ? TRANSPORT_UNIX : TRANSPORT_TCP, path ? show_path(path, shown) : NULL,
                        record->time_ns + context->boot_ns);
    if (!entry || !connection) {
        pool_give(streams->pool, entry, sizeof *entry);
        if (connection)
            connection_close(connection, CONNECTION_DISCARDED, 0);
        return NULL;
    }
    *entry = (struct stream_entry){.conversation = record->conversation, .connection = connection, .unix_socket = path};
    table_insert(&streams->table, &entry->link, hash_word(streams->table.seed, entry->conversation));
    list_init(&entry->place);
    streams->unix_count += entry->unix_socket;

    struct party remote = party_of_remote(&record->endpoints, NULL);
    connection_set_client(connection, record->flags & SOCKET_SERVER ? !side : side, true);
    connection_set_party(connection, !side, &remote);
    if (!(record->flags & (SOCKET_FAILED | SOCKET_STALLED)))
        connection_establish(connection, record->flags & SOCKET_FRESH);
    return entry;
}

static void name_end(struct streams *streams, struct stream_entry *entry, const struct socket_record *record)
{
    struct ebpf_owners *owners = streams->context->owners;
    unsigned side = record->flags & SOCKET_SIDE;
    struct stream_end *end = &entry->ends[side];

    if (end->state != END_UNSEEN && (!record->owner.key || record->owner.key == end->owner_key))
        return;
    struct process *process = ebpf_owners_find(owners, &record->owner);
    if (!process && (record->flags & SOCKET_SERVER))
        process = ebpf_owners_find_listener(owners, &record->endpoints);
    struct party party = party_of_local(&record->endpoints, process);
    connection_set_party(entry->connection, side, &party);
    end->owner_key = record->owner.key;

    /* Until the other end of a Unix socket reads or writes, it is whoever connected or listened. */
    if (entry->unix_socket && record->peer_pid && entry->ends[!side].state == END_UNSEEN) {
        party = party_of_remote(&record->endpoints, ebpf_owners_find_pid(owners, record->peer_pid));
        connection_set_party(entry->connection, !side, &party);
    }
}

static void note_ending(struct stream_entry *entry)
{
    entry->ending = true;
    connection_note_hang_up(entry->connection, SIDE_UNKNOWN);
}

static void add_totals(struct streams *streams, struct stream_entry *entry, const struct socket_record *record)
{
    unsigned side = record->flags & SOCKET_SIDE;
    struct stream_end *end = &entry->ends[side];
    uint64_t time_ns = record->time_ns + streams->context->boot_ns;
    struct stream_total sent = {record->first_sent, record->sent, record->flags & SOCKET_FROM_START,
                                record->flags & SOCKET_REPORTED};
    struct stream_total received = {record->first_received, record->received, sent.from_start, sent.reported};

    connection_set_total(entry->connection, side, &sent, time_ns);
    connection_set_total(entry->connection, !side, &received, time_ns);
    if (record->retransmits > end->retransmits) {
        connection_add_retransmits(entry->connection, record->retransmits - end->retransmits);
        end->retransmits = record->retransmits;
    }
    if (record->round_trip_us)
        connection_set_round_trip(entry->connection, record->round_trip_us * MICROSECOND_NS);
    if (record->flags & (SOCKET_ENDING | SOCKET_CLOSED))
        note_ending(entry);
}

/* The first end that knows of it is believed, which is the client if that is watched. */
static void add_handshake(struct stream_entry *entry, const struct socket_record *record)
{
    if (entry->unix_socket || entry->timed)
        return;
    entry->timed = record->connect_us;
    if (record->connect_us)
        connection_set_connect_time(entry->connection, record->connect_us * MICROSECOND_NS);
    if (record->flags & SOCKET_SLOW)
        connection_note_slow_connect(entry->connection);
}

static void add_departure(struct stream_entry *entry, const struct socket_record *record, uint64_t time_ns)
{
    bool by_peer = record->flags & SOCKET_PEER_LEFT;
    unsigned side = (record->flags & SOCKET_SIDE) ^ by_peer;

    /* What an end out of scope sent before it left may not have been seen to arrive yet. */
    if ((record->flags & SOCKET_OUTSIDE) && !by_peer)
        return;
    if (record->flags & SOCKET_RESET)
        connection_reset(entry->connection, side, time_ns);
    else if (by_peer)
        connection_note_hang_up(entry->connection, side);
}

/* A connect that stalls has no socket at the other end, but may have a listener there. */
static void name_stalled_callee(struct streams *streams, struct stream_entry *entry, const struct endpoints *client)
{
    struct party party = party_of_remote(client, NULL);
    struct endpoints server = {.local_port = client->remote_port, .netns = client->netns};

    if (!address_is_loopback(&party.address) &&
        memcmp(client->local_ip, client->remote_ip, sizeof server.local_ip) != 0)
        return;
    memcpy(server.local_ip, client->remote_ip, sizeof server.local_ip);
    party.process = ebpf_owners_find_listener(streams->context->owners, &server);
    connection_set_party(entry->connection, 1, &party);
}

/* The C library and its modules try these, and do without them. */
static bool is_optional_service(const char *path)
{
    static const char *const FOLDERS[] = {"/var/run/nscd/", "/run/nscd/", "/run/systemd/userdb/", "/var/lib/sss/pipes/",
                                          "/dev/log"};

    for (size_t index = 0; index < ARRAY_LENGTH(FOLDERS); index++) {
        if (!strncmp(path, FOLDERS[index], strlen(FOLDERS[index])))
            return true;
    }
    return false;
}

static void keep_entry(struct streams *streams, struct stream_entry *entry)
{
    list_move_to_end(&streams->live[entry->unix_socket], &entry->place);
}

static void linger(struct streams *streams, struct stream_entry *entry, uint64_t time_ns)
{
    entry->closed_ns = time_ns;
    list_move_to_end(&streams->lingering[entry->plaintext], &entry->place);
}

/* Keeps, lingers or closes an entry after the state of an end has changed. */
static void review_entry(struct streams *streams, struct stream_entry *entry, uint64_t time_ns)
{
    enum end_state low = MIN(entry->ends[0].state, entry->ends[1].state);
    enum end_state high = MAX(entry->ends[0].state, entry->ends[1].state);

    if (high == END_OUTSIDE) {
        close_entry(streams, entry, CONNECTION_DISCARDED, time_ns);
    } else if (low == END_OPEN || high == END_OPEN || (low == END_UNSEEN && entry->paired)) {
        keep_entry(streams, entry);
    } else if (low == END_UNSEEN || entry->plaintext) {
        linger(streams, entry, time_ns);
    } else {
        close_entry(streams, entry, CONNECTION_ENDED, time_ns);
    }
}

void streams_add_socket(struct streams *streams, const struct socket_record *record, const char *path)
{
    struct stream_entry *entry = find_entry(streams, record->conversation);
    bool outside = record->flags & SOCKET_OUTSIDE;
    uint64_t time_ns = record->time_ns + streams->context->boot_ns;

    if (path && (record->flags & SOCKET_FAILED) && is_optional_service(path))
        return;
    if (!entry && !outside)
        entry = open_entry(streams, record, path);
    if (!entry)
        return;
    struct stream_end *end = &entry->ends[record->flags & SOCKET_SIDE];
    /* The scan reports a socket once for each process that holds it. */
    if ((record->flags & SOCKET_SCANNED) && end->state >= (outside ? END_OUTSIDE : END_OPEN))
        return;
    entry->hidden |= record->owner.key && !record->owner.pid;
    name_end(streams, entry, record);
    add_handshake(entry, record);
    if (record->flags & SOCKET_STALLED)
        name_stalled_callee(streams, entry, &record->endpoints);
    if (record->flags & (SOCKET_FAILED | SOCKET_STALLED)) {
        close_entry(streams, entry, record->flags & SOCKET_FAILED ? CONNECTION_FAILED : CONNECTION_ENDED, time_ns);
        return;
    }
    if (!outside || entry->unix_socket)
        add_totals(streams, entry, record);
    if (end->state == END_UNSEEN && !path)
        take_early_data(streams, entry, record);
    add_departure(entry, record, time_ns);
    if (path && (record->flags & SOCKET_CLOSED)) {
        linger(streams, entry, time_ns);
        return;
    }
    entry->paired |= !outside && (record->flags & SOCKET_PAIRED);
    if (end->state != END_CLOSED)
        end->state = outside ? END_OUTSIDE : record->flags & SOCKET_CLOSED ? END_CLOSED : END_OPEN;
    review_entry(streams, entry, time_ns);
}

void streams_begin_sweep(struct streams *streams, bool tcp_too)
{
    streams->unix_backlog = false;
    for (size_t index = !tcp_too; index < 2; index++) {
        list_for_each (link, &streams->live[index])
            list_move_to_end(&streams->unconfirmed, link);
    }
}

void streams_add_swept(void *taker, const void *record)
{
    struct streams *streams = taker;
    const struct socket_record *socket = record;

    streams->unix_backlog |= socket->kind == RECORD_UNIX_BACKLOG;
    if (socket->kind != RECORD_SOCKET && socket->kind != RECORD_UNIX_SOCKET)
        return;
    /* No hook reports a Unix connection that has carried nothing yet. */
    if (socket->kind == RECORD_UNIX_SOCKET && !(socket->flags & SOCKET_ENDING))
        streams_add_socket(streams, socket, ((const struct unix_record *)record)->path);
    struct stream_entry *entry = find_entry(streams, socket->conversation);
    if (!entry || entry->closed_ns)
        return;
    if (socket->flags & SOCKET_ENDING)
        note_ending(entry);
    entry->missed = false;
    keep_entry(streams, entry);
}

/* A Unix client may write and close before it is accepted; forgotten now, it would be counted again then. The second
 * chance is for one that was accepted while the sweep ran. */
static bool awaits_server(const struct streams *streams, const struct stream_entry *entry)
{
    return entry->unix_socket && entry->ends[1].state == END_UNSEEN && (streams->unix_backlog || !entry->missed);
}

void streams_end_sweep(struct streams *streams, uint64_t now_ns)
{
    list_for_each (link, &streams->unconfirmed) {
        struct stream_entry *entry = CONTAINER_OF(link, struct stream_entry, place);
        /* A TCP socket that its process has closed is in no file table, and may still report its own close. */
        bool may_remain = entry->unix_socket ? awaits_server(streams, entry) : !entry->missed;
        if (streams->table.count >= FLOW_MAX_CONNECTIONS / 2 || !(entry->hidden || may_remain)) {
            close_entry(streams, entry, CONNECTION_ENDED, now_ns);
            continue;
        }
        if (!entry->hidden)
            note_ending(entry);
        entry->missed = !entry->unix_socket || !streams->unix_backlog;
        keep_entry(streams, entry);
    }
}

size_t streams_unix_count(const struct streams *streams)
{
    return streams->unix_count;
}

static void expire_lingering(struct streams *streams, struct list *lingering, uint64_t wait_ns, uint64_t now_ns)
{
    list_for_each (link, lingering) {
        struct stream_entry *entry = CONTAINER_OF(link, struct stream_entry, place);
        if (time_between(entry->closed_ns, now_ns) < wait_ns)
            break;
        close_entry(streams, entry, CONNECTION_ENDED, entry->closed_ns);
    }
}

void streams_expire(struct streams *streams, uint64_t now_ns)
{
    expire_lingering(streams, &streams->lingering[0], LINGER_NS, now_ns);
    expire_lingering(streams, &streams->lingering[1], PLAINTEXT_LINGER_NS, now_ns);
    early_data_expire(&streams->early, time_between(streams->context->boot_ns, now_ns));
}
