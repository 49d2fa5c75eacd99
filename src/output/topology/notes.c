#include "output/topology/notes.h"

#include <inttypes.h>

#include "base/macros.h"
#include "base/text.h"
#include "output/topology/words.h"

#define COLUMNS 100
#define NOTE_SIZE 1024
#define NAME_COLUMNS 40
#define MAX_TLS_REASONS 16

struct meaning {
    const char *name;
    const char *sentence;
};

/* A name that is missing here still gets a note, in general words. */
static const struct meaning LIMITS[] = {
    {"api_answer_time", "A client of the API took too long to read its answer"},
    {"api_body_size", "A request to the API was too large"},
    {"api_connections", "The API had too many connections, and closed one"},
    {"api_memory", "The API ran out of memory for its requests and answers"},
    {"api_request_time", "A client of the API took too long to send its request"},
    {"edge_protocols", "An edge carried too many protocols to weigh them all"},
    {"endpoints", "An edge had too many endpoints; the rest are counted as \"other\""},
    {"graph_memory", "The map ran out of memory; new edges are counted under \"other\""},
    {"history_damaged", "Some stored steps are damaged, and were left out"},
    {"history_samples", "The disk was full or slow, so samples were dropped"},
    {"history_steps", "The disk was full or slow, so some seconds are missing from the history"},
    {"hostnames", "Too many addresses had names; the longest unused were forgotten"},
    {"inbound_edges", "Too many addresses called; the rest are counted as \"other\""},
    {"latency_memory", "Some percentiles rest on only a part of their calls"},
    {"metric_pairs", "Too many pairs of names for the metrics; the rest are counted as \"other\""},
    {"outbound_edges", "Too many addresses were called; the rest are counted as \"other\""},
    {"pid_nodes", "Too many processes for a node each; the rest are counted under their programs"},
    {"process_edges", "Too many edges between processes; the rest are counted under \"other\""},
    {"process_nodes", "Too many programs; the rest are counted as \"other\""},
    {"status_codes", "Too many different status codes; the rest are counted as \"other\""},
    {"total_endpoints", "The map had too many endpoints; the rest are counted as \"other\""},
    {"connections", "Too many connections were open at once to follow them all"},
    {"parser_memory", "The parsers ran out of memory, so calls may be missing"},
    {"reorder_bytes", "A connection had too much data out of order, so calls may be missing"},
    {"reorder_memory", "Too much data was out of order, so calls may be missing"},
    {"file_damaged", "The file is damaged; only what came before the damage is counted"},
    {"file_truncated", "The file is cut off; only what it holds is counted"},
    {"file_unread", "Reading stopped before the end of the file"},
    {"fragment_memory", "Too many IP fragments were waiting, so some packets are missing"},
    {"http_head_bytes", "An HTTP head was too long to read, so calls may be missing"},
    {"http_pending_requests", "Too many requests were waiting on one connection, so calls may be missing"},
    {"http_unpaired_requests", "Some requests could not be paired with a response, and are not counted as calls"},
    {"policy_measurements", "Policies had too much to measure, so one may not have fired"},
    {"pending_calls", "Too many requests or streams were open on one connection, so calls may be missing"},
    {"unpaired_calls", "Some requests could not be paired with a response, and are not counted as calls"},
    {"unreadable_messages", "Some bytes on a connection could not be read as its protocol, so calls may be missing"},
    {"unnamed_calls", "Some calls are counted with an unknown endpoint or status, as what named them was not seen"},
    {"prepared_statements", "A connection had too many prepared statements, so some calls have an unknown endpoint"},
    {"http2_header_bytes", "An HTTP/2 header block was too long to keep whole"},
    {"snap_length", "Packets were cut short by the capture's snap length, so calls may be missing"},
    {"tunnel_depth", "Packets in tunnels nested too deeply were left out"},
    {"unknown_link_type", "Packets of an unknown link type were left out"},
    {"closing_totals", "Too many sockets changed while the capture was behind, so bytes may be too low"},
    {"connection_views", "A connection was seen on too many interfaces; the further ones were left out"},
    {"early_data", "Too much data came ahead of its connection, so calls may be missing"},
    {"fragment_datagrams", "Too many fragmented packets were incomplete at once, so some are missing"},
    {"fragment_timeout", "Some fragmented packets never became complete, and were left out"},
    {"http_bad_messages", "Some bytes on an HTTP connection were not HTTP, so calls may be missing"},
    {"kernel_socket_memory", "The kernel had no memory to follow some sockets, so traffic may be missing"},
    {"listeners", "Too many sockets were listening, so some callees may show as addresses"},
    {"namespace_addresses", "A container had too many addresses, so its processes may show as addresses"},
    {"namespaces", "Too many network namespaces; the processes in the rest show as addresses"},
    {"task_queue", "The tasks fell behind, so seconds are missing from their topologies"},
    {"output_queue", "The output was read too slowly, so samples were dropped"},
    {"owner_lookups", "Connections came too fast to find every owner, so some may show as addresses"},
    {"pattern_steps", "A pattern took too many steps, and counted as not matching"},
    {"pattern_subject", "A path was too long for a pattern to search all of it"},
    {"redaction_depth", "Text was nested too deeply to search for secrets, and was removed"},
    {"sample_decompression", "A body was too costly to decompress, so its sample is truncated"},
    {"sample_memory", "A sample needed too much memory, and is truncated"},
    {"sampled_edges", "Too many edges had samples in one second; the rest were skipped"},
    {"samples_per_second", "A rule reached its max_per_second, so samples were skipped"},
    {"tls_files", "Too many files hold a TLS library to probe them all, so some TLS is not read"},
    {"tls_probes", "The TLS libraries needed too many probes, so some TLS is not read"},
    {"tls_processes", "Too many processes to examine them all for TLS libraries, so some TLS may not be read"},
    {"top_sample_rate", "New endpoints came too fast to sample them all"},
    {"top_samples", "The store of samples was full, so the oldest were dropped"},
    {"top_window", "The window held too many edges and endpoints, so it is shorter"},
    {"udp_conversations", "Too many UDP conversations at once; the oldest were ended early"},
    {NULL, "Some figures may be incomplete, because a limit was reached"},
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

const char *notes_explain_limit(const char *name)
{
    return meaning_of(LIMITS, name);
}

static struct words name_node(const struct snapshot_node *node)
{
    return words_fit(slice_of(*node->hostname ? node->hostname : node->name), NAME_COLUMNS);
}

/* One note for each reason, which names the first of its edges. */
static void write_unread_tls(FILE *stream, const struct snapshot *snapshot, const char *prefix, const char *indent)
{
    struct {
        const struct snapshot_edge *first;
        size_t more;
    } reasons[MAX_TLS_REASONS] = {0};
    char note[NOTE_SIZE];
    char others[64];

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
        size_t more = reasons[place].more;
        snprintf(others, sizeof others, " and %zu more edge%s", more, more == 1 ? "" : "s");
        snprintf(note, sizeof note, "TLS was not read on %.160s -> %.160s%.128s%s: %.400s.",
                 name_node(edge->source).text, name_node(edge->target).text, words_place(edge).text, more ? others : "",
                 edge->tls_unread);
        write_wrapped(stream, note, prefix, indent);
    }
}

void notes_write(FILE *stream, const struct snapshot *snapshot, const char *prefix, const char *indent)
{
    const struct counters *counters = &snapshot->counters;
    char note[NOTE_SIZE];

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
        snprintf(note, sizeof note, "%s (limit %s, hit %" PRIu64 " time%s).", meaning_of(LIMITS, limit->name),
                 limit->name, limit->count, limit->count == 1 ? "" : "s");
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
}

bool notes_exist(const struct snapshot *snapshot)
{
    const struct counters *counters = &snapshot->counters;

    for (size_t index = 0; index < snapshot->edge_count; index++) {
        if (*snapshot->edges[index].tls_unread)
            return true;
    }
    return counters->lost_events || counters->gaps || counters->limit_count || counters->unseen_count;
}
