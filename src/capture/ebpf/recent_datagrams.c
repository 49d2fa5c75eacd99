#include "capture/ebpf/recent_datagrams.h"

#include "talkmap/time.h"

void recent_datagrams_add(struct recent_datagrams *recent, const struct datagram_record *record)
{
    struct recent_datagram *set = recent->sets[record->fingerprint % RECENT_SETS];
    struct recent_datagram *place = set;
    struct address destination = party_of_remote(&record->endpoints, NULL).address;

    for (struct recent_datagram *way = set; way < set + RECENT_WAYS; way++) {
        if (way->flow == record->flow && way->fingerprint == record->fingerprint) {
            place = way;
            break;
        }
        if (way->time_ns < place->time_ns)
            place = way;
    }
    *place = (struct recent_datagram){.flow = record->flow,
                                      .time_ns = record->time_ns,
                                      .fingerprint = record->fingerprint,
                                      .netns = record->endpoints.netns,
                                      .source_port = record->endpoints.local_port,
                                      .destination_port = record->endpoints.remote_port,
                                      .loopback = address_is_loopback(&destination)};
}

/* How well `sent` fits what `record` received; 0 if it can't be the same. NAT may have changed the ports. */
static unsigned likeness(const struct recent_datagram *sent, const struct datagram_record *record)
{
    const struct endpoints *seen = &record->endpoints;
    bool same_netns = sent->netns == seen->netns;
    bool same_source = sent->source_port == seen->remote_port;

    if (!sent->flow || sent->fingerprint != record->fingerprint || (sent->loopback && !same_netns) ||
        time_between(sent->time_ns, record->time_ns) > DATAGRAM_DELIVERY_NS)
        return 0;
    /* An echo from afar may have the same fingerprint, and comes back to the port that sent it. */
    if (sent->flow == record->flow || (same_netns && sent->source_port == seen->local_port && !same_source))
        return 0;
    /* Only a datagram to a group arrives twice. */
    if (sent->delivered && !same_source)
        return 0;
    return 1U + 4U * same_source + 2U * !sent->delivered + (sent->destination_port == seen->local_port);
}

struct recent_datagram *recent_datagrams_find(struct recent_datagrams *recent, const struct datagram_record *record)
{
    struct recent_datagram *set = recent->sets[record->fingerprint % RECENT_SETS];
    struct recent_datagram *best = NULL;
    unsigned best_likeness = 0;

    for (struct recent_datagram *way = set; way < set + RECENT_WAYS; way++) {
        unsigned way_likeness = likeness(way, record);
        if (way_likeness > best_likeness) {
            best = way;
            best_likeness = way_likeness;
        }
    }
    return best;
}
