/* UDP. With no sequence numbers, copies of a datagram are known by their content and by where they were captured. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "capture/tracker/internal.h"

#define LOGGED_DATAGRAMS 4096
#define MAX_LOOKALIKES 4 /* logged datagrams of different conversations with one fingerprint */
#define MAX_STOPS 8
#define FINGERPRINT_BYTES 128

/* A capture point on a datagram's path, and how many with its fingerprint have passed there. */
struct stop {
    struct capture_point point;
    uint32_t tuple; /* a hash of source and destination */
    uint32_t count;
};

struct logged_datagram {
    struct table_link link;
    struct view_key key; /* of its first sighting; the track may be gone */
    uint64_t key_hash;
    uint64_t time_ns;
    uint32_t count; /* how many were really sent: the most that any stop has seen */
    uint8_t source_end;
    uint8_t stop_count; /* 0: the entry is free */
    struct stop stops[MAX_STOPS];
};

struct datagram_log {
    struct table table;
    size_t next;
    struct logged_datagram entries[LOGGED_DATAGRAMS];
};

static struct datagram_log *datagram_log_create(void)
{
    struct datagram_log *log = calloc(1, sizeof *log);

    if (log && !table_init(&log->table)) {
        free(log);
        return NULL;
    }
    return log;
}

void datagram_log_destroy(struct datagram_log *log)
{
    if (log)
        table_destroy(&log->table);
    free(log);
}

static void forget(struct datagram_log *log, struct logged_datagram *entry)
{
    if (entry->stop_count)
        table_remove(&log->table, &entry->link);
    entry->stop_count = 0;
}

enum likeness {
    LIKENESS_NONE,
    LIKENESS_TRANSLATED,
    LIKENESS_SAME_TUPLE,
    LIKENESS_SAME_STOP,
};

/* Whether a datagram that has passed `earlier` can turn up at `here`. It leaves only a namespace that it was in,
 * so equal datagrams of senders in different namespaces stay apart. */
static enum likeness compare_stops(const struct stop *earlier, const struct stop *here)
{
    bool same_netns = earlier->point.netns == here->point.netns;
    bool at_one_point = same_point(&earlier->point, &here->point);

    if (earlier->tuple == here->tuple) {
        if (at_one_point)
            return LIKENESS_SAME_STOP;
        return same_netns || !here->point.outgoing ? LIKENESS_SAME_TUPLE : LIKENESS_NONE;
    }
    bool follows =
        same_netns ? !earlier->point.outgoing && !at_one_point : earlier->point.outgoing && !here->point.outgoing;
    return follows ? LIKENESS_TRANSLATED : LIKENESS_NONE;
}

static enum likeness compare_entry(const struct logged_datagram *entry, const struct stop *here)
{
    enum likeness best = LIKENESS_NONE;

    for (size_t index = 0; index < entry->stop_count; index++) {
        const struct stop *stop = &entry->stops[index];
        /* The logged datagram had another tuple at this same point, so this is not a copy of it. */
        if (stop->tuple != here->tuple && same_point(&stop->point, &here->point))
            return LIKENESS_NONE;
        enum likeness likeness = compare_stops(stop, here);
        best = MAX(best, likeness);
    }
    return best;
}

/* Finds the entry of the datagram that is seen at `here`. If there is none, it leaves room for one. */
static struct logged_datagram *find_entry(struct datagram_log *log, uint64_t fingerprint, const struct stop *here,
                                          const struct sighting *sighting)
{
    struct logged_datagram *best = NULL;
    struct logged_datagram *oldest = NULL;
    enum likeness best_likeness = LIKENESS_NONE;
    size_t count = 0;

    table_for_each_match (struct logged_datagram, entry, link, &log->table, fingerprint) {
        enum likeness likeness = compare_entry(entry, here);
        uint32_t network = sighting->key.network;

        count++;
        if (!oldest || entry->time_ns < oldest->time_ns)
            oldest = entry;
        if (likeness == LIKENESS_NONE || time_between(entry->time_ns, sighting->packet->time_ns) > COPY_WINDOW_NS ||
            (network != entry->key.network && likeness == LIKENESS_SAME_STOP && entry->stop_count == 1))
            continue;
        if (!best || likeness > best_likeness || (likeness == best_likeness && entry->time_ns > best->time_ns)) {
            best = entry;
            best_likeness = likeness;
        }
    }
    if (!best && count >= MAX_LOOKALIKES)
        forget(log, oldest);
    return best;
}

/* Returns whether this sighting is of a datagram that has been counted. */
static bool pass_stop(struct logged_datagram *entry, const struct stop *here, const struct packet *packet)
{
    struct stop *stop = entry->stops;

    while (stop < entry->stops + entry->stop_count && !same_point(&stop->point, &here->point))
        stop++;
    if (stop == entry->stops + MAX_STOPS)
        return true;
    if (stop == entry->stops + entry->stop_count)
        entry->stops[entry->stop_count++] = *here;
    /* Some files don't tell interfaces apart. An id of 0 or 1 is one that its sender doesn't count up. */
    if (stop->count && !packet->interface && packet->ip_id > 1 &&
        time_between(entry->time_ns, packet->time_ns) < SAME_POINT_COPY_NS)
        return true;
    if (++stop->count <= entry->count)
        return true;
    entry->count = stop->count;
    entry->time_ns = packet->time_ns;
    return false;
}

/* Logs a sighting. Returns the entry of the datagram that it is a copy of, or NULL if it is new. */
static const struct logged_datagram *find_original(struct datagram_log *log, const struct sighting *sighting)
{
    const struct packet *packet = sighting->packet;
    struct slice head = slice_head(packet->payload, FINGERPRINT_BYTES);
    uint64_t seed = hash_word(log->table.seed, (uint64_t)packet->length << 16 | packet->ip_id);
    uint64_t fingerprint = hash_bytes(seed, head.data, head.length);
    uint64_t tuple = hash_bytes(seed + sighting->source_end, sighting->key.ends, sizeof sighting->key.ends);
    struct stop here = {sighting->point, (uint32_t)tuple, 0};
    struct logged_datagram *entry = find_entry(log, fingerprint, &here, sighting);

    if (!entry) {
        entry = &log->entries[log->next++ % LOGGED_DATAGRAMS];
        forget(log, entry);
        entry->key = sighting->key;
        entry->key_hash = sighting->hash;
        entry->source_end = (uint8_t)sighting->source_end;
        entry->count = 0;
        table_insert(&log->table, &entry->link, fingerprint);
    }
    return pass_stop(entry, &here, packet) ? entry : NULL;
}

static struct view *join(struct tracker *tracker, struct track *track, const struct sighting *sighting, unsigned sender)
{
    struct view *view = track_add_view(tracker, track, sighting, sender);

    if (view)
        track_identify_view(tracker, track, view, !sender);
    return view;
}

/* Never the mark of a TCP track, which has 32 bits. */
static uint64_t mark_of(const struct tracker *tracker, uint32_t netns, const struct address *client)
{
    return hash_bytes(tracker->marks.seed + netns, client, sizeof *client) | UINT64_C(1) << 63;
}

/* With DNAT on loopback, as for Docker's resolver, a request shows the real server and its answer the address that was
 * asked for. Only the socket's owner tells that from an unrelated sender that writes to the same client. */
static struct track *find_asker(const struct tracker *tracker, const struct sighting *sighting)
{
    const struct packet *packet = sighting->packet;
    struct owner_finder *finder = tracker->options.finder;
    struct track *track = track_find_marked(tracker, mark_of(tracker, sighting->key.netns, &packet->destination));

    if (!track || track->senders[1].seen || track->ends[1].match != OWNER_SOCKET)
        return NULL;
    struct owner_query query = {.netns = sighting->key.netns,
                                .interface = packet->interface,
                                .transport = TRANSPORT_UDP,
                                .local = packet->source,
                                .remote = packet->destination};
    struct owner owner = finder->find(finder, &query);
    return same_address(&owner.party.address, &track->ends[1].party.address) ? track : NULL;
}

static struct view *start_track(struct tracker *tracker, const struct sighting *sighting)
{
    const struct packet *packet = sighting->packet;
    bool live_loopback = tracker->options.finder && sighting_is_loopback(sighting);
    struct track *track = live_loopback ? find_asker(tracker, sighting) : NULL;

    if (track)
        return join(tracker, track, sighting, 1);
    track = track_create(tracker, sighting, TRACK_DATAGRAMS);
    if (!track)
        return NULL;
    /* Whoever speaks first is the client, unless this looks like the answer to a request that was missed. */
    track->client = packet->source.port < FIRST_UNPRIVILEGED_PORT &&
                    packet->destination.port >= FIRST_UNPRIVILEGED_PORT && !address_is_group(&packet->destination);
    track->established = track->fresh = true;
    if (live_loopback)
        track_mark(tracker, track, mark_of(tracker, sighting->key.netns, &packet->source));
    track_identify(tracker, track);
    track_publish(tracker, track);
    return &track->view;
}

/* A copy adds only its view, unless that view is what proves the conversation to be in scope. */
static struct view *take_copy(struct tracker *tracker, const struct logged_datagram *original,
                              const struct sighting *sighting)
{
    struct view *first = view_find(tracker, &original->key, original->key_hash);

    if (!first)
        return NULL;
    bool was_counted = first->track->connection;
    struct view *view = join(tracker, first->track, sighting, original->source_end ^ first->first_side);
    return was_counted ? NULL : view;
}

void tracker_add_datagram(struct tracker *tracker, struct view *view, const struct sighting *sighting)
{
    const struct packet *packet = sighting->packet;
    const struct logged_datagram *original = NULL;

    /* The live source takes each loopback packet once. */
    if (!sighting->point.netns || !sighting_is_loopback(sighting)) {
        if (!tracker->datagrams)
            tracker->datagrams = datagram_log_create();
        if (tracker->datagrams)
            original = find_original(tracker->datagrams, sighting);
    }
    if (original)
        view = view ? NULL : take_copy(tracker, original, sighting);
    else if (!view)
        view = start_track(tracker, sighting);
    if (!view)
        return;

    struct track *track = view->track;
    unsigned side = view_sender(view, sighting);
    track->senders[side].seen = true;
    track_touch(tracker, track, packet->time_ns);
    if (track->connection)
        connection_add_datagram(track->connection, side, packet->time_ns, packet->length, packet->payload);
}
