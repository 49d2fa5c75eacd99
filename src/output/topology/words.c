#include "output/topology/words.h"

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <wchar.h>

#include "base/macros.h"
#include "base/text.h"
#include "output/grpc_names.h"
#include "proto/protocols.h"

#define LABEL_COLUMNS 60
#define QUALIFIER_COLUMNS 24
#define LEAST_HOSTNAME_COLUMNS 24
#define PATH_COLUMNS 31
#define ELLIPSIS "..."

/* Takes one character off `text`. Without a UTF-8 locale to ask, all but ASCII counts as wide. A combining mark counts
 * as a column too, which bounds a line's characters as well as its width. */
static size_t take_character(struct slice *text, locale_t locale)
{
    uint32_t code = 0;
    size_t length = text_decode_utf8(*text, &code);

    *text = slice_skip(*text, MAX(length, 1));
    if (code < 0x80)
        return 1;
    if (!locale)
        return 2;
    locale_t earlier = uselocale(locale);
    int width = wcwidth((wchar_t)code);
    uselocale(earlier);
    return width == 0 || width == 1 ? 1 : 2;
}

/* Takes characters off `text` for as long as they fit in `columns`, and gives the columns taken. */
static size_t take_columns(struct slice *text, size_t columns)
{
    locale_t locale = (locale_t)0;
    size_t taken = 0;

    while (text->length) {
        if (!locale && (unsigned char)text->data[0] >= 0x80)
            locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
        struct slice rest = *text;
        size_t width = take_character(&rest, locale);
        if (width > columns - taken)
            break;
        taken += width;
        *text = rest;
    }
    if (locale)
        freelocale(locale);
    return taken;
}

size_t words_width(const char *text)
{
    struct slice rest = slice_of(text);
    return take_columns(&rest, SIZE_MAX);
}

struct words words_fit(struct slice bytes, size_t columns)
{
    char printable[1024 + 1]; /* the longest name, with every byte escaped */
    size_t width = words_width(text_printable(bytes, printable, sizeof printable));
    struct slice rest = slice_of(printable);
    struct words fitted;

    if (width <= columns) {
        memcpy(fitted.text, printable, rest.length + 1);
        return fitted;
    }
    size_t room = columns - strlen(ELLIPSIS);
    take_columns(&rest, room / 2);
    int head_length = (int)(rest.data - printable);
    /* Skips one extra column, in case a wide character straddles the cut. */
    take_columns(&rest, width - room + 1);
    snprintf(fitted.text, sizeof fitted.text, "%.*s" ELLIPSIS "%.*s", head_length, printable, (int)rest.length,
             rest.data);
    return fitted;
}

static void qualify(struct words *label, const struct snapshot_node *node, const char *qualifier)
{
    struct words detail = words_fit(slice_of(qualifier), QUALIFIER_COLUMNS);

    *label = words_fit(slice_of(node->service), LABEL_COLUMNS - words_width(detail.text) - strlen(" ()"));
    size_t length = strlen(label->text);
    snprintf(label->text + length, sizeof label->text - length, " (%.*s)", 4 * QUALIFIER_COLUMNS, detail.text);
}

const char *words_alias(const struct snapshot_node *address, const char *hostname)
{
    return strcmp(address->service, address->name) ? address->service : hostname;
}

/* `db.example (192.0.2.7:5432)`. Of two that are too long together, the name keeps most of the room. */
static struct words label_address(const struct snapshot_node *node, const char *hostname)
{
    const char *alias = words_alias(node, hostname);

    if (!*alias)
        return words_fit(slice_of(node->name), LABEL_COLUMNS);
    size_t room = LABEL_COLUMNS - strlen(" ()");
    size_t spare = room - MIN(strlen(node->name), room);
    struct words label = words_fit(slice_of(alias), MAX(spare, LEAST_HOSTNAME_COLUMNS));
    struct words address = words_fit(slice_of(node->name), room - words_width(label.text));
    size_t length = strlen(label.text);

    snprintf(label.text + length, sizeof label.text - length, " (%.*s)", LABEL_COLUMNS, address.text);
    return label;
}

static void qualify_by_container(struct words *label, const struct snapshot_node *node)
{
    char namespace[32];

    snprintf(namespace, sizeof namespace, "netns %" PRIu32, node->netns);
    if (*node->container || *node->unit)
        qualify(label, node, *node->container ? node->container : node->unit);
    else if (node->netns)
        qualify(label, node, namespace);
}

static void qualify_by_id(struct words *label, const struct snapshot_node *node)
{
    qualify(label, node, node->id);
}

static int compare_labels(const void *left, const void *right)
{
    return strcmp((*(struct words *const *)left)->text, (*(struct words *const *)right)->text);
}

static void tell_apart(const struct snapshot *snapshot, struct words *labels, struct words **sorted,
                       void (*relabel)(struct words *, const struct snapshot_node *))
{
    bool equals_earlier = false;

    qsort(sorted, snapshot->node_count, sizeof(struct words *), compare_labels);
    for (size_t index = 0; index < snapshot->node_count; index++) {
        bool equals_next = index + 1 < snapshot->node_count && !compare_labels(&sorted[index], &sorted[index + 1]);
        if (equals_earlier || equals_next)
            relabel(sorted[index], &snapshot->nodes[sorted[index] - labels]);
        equals_earlier = equals_next;
    }
}

const char **words_agreed_hostnames(const struct snapshot *snapshot)
{
    const char **hostnames = calloc(snapshot->node_count + 1, sizeof *hostnames);

    for (size_t index = 0; hostnames && index < snapshot->edge_count; index++) {
        const struct snapshot_edge *edge = &snapshot->edges[index];
        const char **agreed = &hostnames[edge->target - snapshot->nodes];
        *agreed = !*agreed || !strcmp(*agreed, edge->hostname) ? edge->hostname : "";
    }
    for (size_t index = 0; hostnames && index < snapshot->node_count; index++) {
        if (!hostnames[index])
            hostnames[index] = snapshot->nodes[index].hostname;
    }
    return hostnames;
}

struct words *words_label_nodes(const struct snapshot *snapshot)
{
    struct words *labels = calloc(snapshot->node_count + 1, sizeof *labels);
    struct words **sorted = calloc(snapshot->node_count + 1, sizeof(struct words *));
    const char **hostnames = words_agreed_hostnames(snapshot);

    if (!labels || !sorted || !hostnames) {
        free(hostnames);
        free(labels);
        free(sorted);
        return NULL;
    }
    for (size_t index = 0; index < snapshot->node_count; index++) {
        const struct snapshot_node *node = &snapshot->nodes[index];
        const char *pid = strchr(node->id, '-');
        sorted[index] = &labels[index];
        if (pid)
            qualify(&labels[index], node, pid + 1);
        else if (node->kind == NODE_ADDRESS)
            labels[index] = label_address(node, hostnames[index]);
        else
            labels[index] = words_fit(slice_of(node->service), LABEL_COLUMNS);
    }
    tell_apart(snapshot, labels, sorted, qualify_by_container);
    tell_apart(snapshot, labels, sorted, qualify_by_id);
    free(sorted);
    free(hostnames);
    return labels;
}

struct words words_callee(const struct snapshot_edge *edge, const char *node_label)
{
    struct words label;

    if (*edge->hostname && !strcmp(node_label, edge->target->name))
        return label_address(edge->target, edge->hostname);
    snprintf(label.text, sizeof label.text, "%s", node_label);
    return label;
}

struct words words_place(const struct snapshot_edge *edge)
{
    bool named = edge->target->kind == NODE_ADDRESS && strcmp(edge->target->name, SNAPSHOT_OTHER) != 0;
    const char *transport = edge->transport == TRANSPORT_UDP ? "/udp" : "";
    struct words place;

    if (edge->transport == TRANSPORT_UNIX) {
        struct words path = words_fit(slice_of(*edge->path && !named ? edge->path : "(unix)"), PATH_COLUMNS);
        snprintf(place.text, sizeof place.text, " %.*s", 4 * PATH_COLUMNS, path.text);
    } else if (named) {
        snprintf(place.text, sizeof place.text, "%s", transport);
    } else if (edge->port) {
        snprintf(place.text, sizeof place.text, ":%u%s", edge->port, transport);
    } else {
        snprintf(place.text, sizeof place.text, ":*%s", transport);
    }
    return place;
}

struct words words_protocol(const struct snapshot_edge *edge)
{
    bool inside_tls = edge->tls && protocol_family(edge->protocol) != FAMILY_ENCRYPTED;
    char text[UNITS_TEXT_SIZE];

    snprintf(text, sizeof text, "%s%s", edge->protocol, inside_tls ? "+tls" : "");
    return words_fit(slice_of(text), strlen("postgresql+tls"));
}

static void append_statuses(char *text, size_t size, bool grpc, const struct snapshot_status *statuses, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        struct slice code = slice_of(statuses[index].code);
        struct slice name = grpc ? grpc_name_status(code) : code;
        const char *lead = grpc ? "gRPC " : "status ";
        size_t length = strlen(text);
        snprintf(text + length, size - length, "%s%s%.*s x%" PRIu64, length ? "  " : "", index ? "" : lead,
                 (int)name.length, name.data, statuses[index].calls);
    }
}

struct words words_statuses(const struct snapshot_edge *edge, size_t columns)
{
    char text[1024] = "";
    uint64_t grpc_calls = 0;

    for (size_t index = 0; index < edge->grpc_status_count; index++)
        grpc_calls += edge->grpc_statuses[index].calls;
    append_statuses(text, sizeof text, true, edge->grpc_statuses, edge->grpc_status_count);
    /* gRPC's 200 says nothing of how a call went. */
    if (grpc_calls < edge->totals.calls || edge->status_count != 1 || strcmp(edge->statuses[0].code, "200") != 0)
        append_statuses(text, sizeof text, false, edge->statuses, edge->status_count);
    return words_fit(slice_of(text), columns);
}

char *words_percent(uint64_t part, uint64_t whole, char text[UNITS_TEXT_SIZE])
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;

    if (!part || part >= whole)
        snprintf(text, UNITS_TEXT_SIZE, "%s", part ? "100%" : "0");
    else if (percent < 0.1)
        snprintf(text, UNITS_TEXT_SIZE, "<0.1%%");
    else
        snprintf(text, UNITS_TEXT_SIZE, "%.1f%%", MIN(percent, 99.9));
    return text;
}
