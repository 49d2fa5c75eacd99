#include "output/topology/notes.h"

#include <inttypes.h>

#include "base/macros.h"
#include "base/text.h"
#include "output/topology/words.h"
#include "talkmap/time.h"

#define COLUMNS 100
#define NOTE_SIZE 1024
#define NAME_COLUMNS 40
#define OTHERS_SIZE 64
#define MAX_TLS_REASONS 16

struct meaning {
    const char *name;
    const char *sentence;
};

static const struct meaning UNSEEN[] = {
    {"unix", "Unix sockets can't be seen by this capture."},
    {"other_cgroups", "Only this container's cgroup was watched, not the whole machine."},
    {"other_pids", "Processes outside this container have no pids here, and their idle connections can't be seen."},
    {"processes", "This capture can't tell which process owns a connection, so its ends are addresses."},
    {"unix_payload", "Calls on Unix sockets can't be read on this kernel."},
    {"tls", "Calls inside TLS can't be read by this capture."},
    {"container_loopback", "Traffic that stays inside another network namespace can't be seen by this capture."},
    {"container_processes", "Processes in other network namespaces can't be told, so they show as addresses."},
    {"interface", "Capture stopped on an interface, so its later traffic is missing."},
    {NULL, NULL},
};

static const char *meaning_of(const struct meaning *meanings, const char *name)
{
    while (meanings->name && strcmp(meanings->name, name) != 0)
        meanings++;
    return meanings->sentence;
}

static void write_wrapped(FILE *stream, const char *note, const char *prefix, const char *indent)
{
    char printable[NOTE_SIZE];
    const char *rest = text_printable(slice_of(note), printable, sizeof printable);
    size_t room = COLUMNS - strlen(prefix);

    for (; *rest; prefix = indent) {
        size_t length = strlen(rest);
        if (length > room) {
            const char *space = memrchr(rest, ' ', room + 1);
            length = space ? (size_t)(space - rest) : room;
        }
        fprintf(stream, "%s%.*s\n", prefix, (int)length, rest);
        rest += length + strspn(rest + length, " ");
    }
}

static struct words name_node(const struct snapshot_node *node, const char *hostname)
{
    const char *alias = words_alias(node, hostname);

    return words_fit(slice_of(*alias ? alias : node->service), NAME_COLUMNS);
}

static struct words name_edge(const struct snapshot_edge *edge)
{
    struct words name;

    snprintf(name.text, sizeof name.text, "%.120s -> %.120s%.128s",
             name_node(edge->source, edge->source->hostname).text, name_node(edge->target, edge->hostname).text,
             words_place(edge).text);
    return name;
}

bool notes_unix_is_unread(const struct snapshot_edge *edge)
{
    return edge->transport == TRANSPORT_UNIX && !strcmp(edge->protocol, "unknown") &&
           (edge->totals.request_bytes || edge->totals.response_bytes);
}

/* The Unix edges that --unix-payload might read. A snapshot doesn't hold its flags, so there are none once anything
 * shows that the flag was given. */
static size_t count_unread_unix(const struct snapshot *snapshot, const struct snapshot_edge **busiest)
{
    size_t count = 0;
    uint64_t most_bytes = 0;

    for (size_t index = 0; index < snapshot->counters.unseen_count; index++) {
        if (!strcmp(snapshot->counters.unseen[index], "unix_payload"))
            return 0;
    }
    for (size_t index = 0; index < snapshot->edge_count; index++) {
        const struct snapshot_edge *edge = &snapshot->edges[index];
        uint64_t bytes = edge->totals.request_bytes + edge->totals.response_bytes;
        if (edge->transport == TRANSPORT_UNIX && edge->totals.calls && !edge->tls)
            return 0;
        if (!notes_unix_is_unread(edge))
            continue;
        if (!count++ || bytes > most_bytes) {
            *busiest = edge;
            most_bytes = bytes;
        }
    }
    return count;
}

static const char *name_others(size_t count, char text[OTHERS_SIZE])
{
    snprintf(text, OTHERS_SIZE, " and %zu more edge%s", count, count == 1 ? "" : "s");
    return count ? text : "";
}

static void write_unread_unix(FILE *stream, const struct snapshot *snapshot, const char *prefix, const char *indent)
{
    const struct snapshot_edge *busiest = NULL;
    size_t count = count_unread_unix(snapshot, &busiest);
    char note[NOTE_SIZE];
    char others[OTHERS_SIZE];

    if (!count)
        return;
    snprintf(note, sizeof note,
             "No calls were read on %s%s. On a Unix socket that takes --unix-payload, and a protocol "
             "that talkmap knows.",
             name_edge(busiest).text, name_others(count - 1, others));
    write_wrapped(stream, note, prefix, indent);
}

/* One note for each reason, which names the first of its edges. */
static void write_unread_tls(FILE *stream, const struct snapshot *snapshot, const char *prefix, const char *indent)
{
    struct {
        const struct snapshot_edge *first;
        size_t more;
    } reasons[MAX_TLS_REASONS] = {0};
    char note[NOTE_SIZE];
    char others[OTHERS_SIZE];

    for (size_t index = 0; index < snapshot->edge_count; index++) {
        const struct snapshot_edge *edge = &snapshot->edges[index];
        for (size_t place = 0; *edge->tls_unread && place < MAX_TLS_REASONS; place++) {
            if (!reasons[place].first)
                reasons[place].first = edge;
            else if (!strcmp(reasons[place].first->tls_unread, edge->tls_unread))
                reasons[place].more++;
            else
                continue;
            break;
        }
    }
    for (size_t place = 0; place < MAX_TLS_REASONS && reasons[place].first; place++) {
        const struct snapshot_edge *edge = reasons[place].first;
        snprintf(note, sizeof note, "TLS was not read on %s%s: %.400s.", name_edge(edge).text,
                 name_others(reasons[place].more, others), edge->tls_unread);
        write_wrapped(stream, note, prefix, indent);
    }
}

uint64_t notes_unwatched_ns(const struct snapshot *snapshot)
{
    uint64_t unwatched_ns = time_between(snapshot->start_ns + snapshot->watched_ns, snapshot->end_ns);

    return unwatched_ns >= SECOND_NS ? unwatched_ns : 0;
}

void notes_write(FILE *stream, const struct snapshot *snapshot, const char *prefix, const char *indent)
{
    const struct counters *counters = &snapshot->counters;
    char note[NOTE_SIZE];
    char duration[UNITS_TEXT_SIZE];

    if (notes_unwatched_ns(snapshot)) {
        snprintf(note, sizeof note,
                 "%s of this window was not watched, so what failed then is unknown. Rates are over the rest.",
                 units_format_duration(notes_unwatched_ns(snapshot), duration));
        write_wrapped(stream, note, prefix, indent);
    }
    if (counters->lost_events) {
        snprintf(note, sizeof note,
                 "The capture lost %" PRIu64 " event%s, so figures may be too low. A narrower scope (--port, --pid, "
                 "--cgroup) lightens the load.",
                 counters->lost_events, counters->lost_events == 1 ? "" : "s");
        write_wrapped(stream, note, prefix, indent);
    }
    if (counters->gaps) {
        snprintf(note, sizeof note, "The captured data had %" PRIu64 " gap%s, so calls may be missing.", counters->gaps,
                 counters->gaps == 1 ? "" : "s");
        write_wrapped(stream, note, prefix, indent);
    }
    for (size_t index = 0; index < counters->limit_count; index++) {
        const struct limit_count *limit = &counters->limits[index];
        snprintf(note, sizeof note, "%s (limit %s, hit %" PRIu64 " time%s).", limit_explain(limit->name), limit->name,
                 limit->count, limit->count == 1 ? "" : "s");
        write_wrapped(stream, note, prefix, indent);
    }
    for (size_t index = 0; index < counters->unseen_count; index++) {
        const char *sentence = meaning_of(UNSEEN, counters->unseen[index]);
        snprintf(note, sizeof note, "This capture can't see %s.", counters->unseen[index]);
        for (char *underscore = note; (underscore = strchr(underscore, '_'));)
            *underscore = ' ';
        write_wrapped(stream, sentence ? sentence : note, prefix, indent);
    }
    write_unread_tls(stream, snapshot, prefix, indent);
    write_unread_unix(stream, snapshot, prefix, indent);
}

bool notes_exist(const struct snapshot *snapshot)
{
    const struct counters *counters = &snapshot->counters;
    const struct snapshot_edge *busiest = NULL;

    for (size_t index = 0; index < snapshot->edge_count; index++) {
        if (*snapshot->edges[index].tls_unread)
            return true;
    }
    return notes_unwatched_ns(snapshot) || counters->lost_events || counters->gaps || counters->limit_count ||
           counters->unseen_count || count_unread_unix(snapshot, &busiest);
}
