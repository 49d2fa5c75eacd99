/* The graph as source for a picture: Graphviz's DOT and Mermaid. Both say the same, and differ in how they quote. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/histogram.h"
#include "graph/trouble.h"
#include "output/topology/notes.h"
#include "output/topology/reasons.h"
#include "output/topology/topology.h"
#include "output/topology/words.h"

#define FAILING_COLOUR "#c62828"
#define REASON_COLUMNS 60
#define NOTHING_SEEN "No traffic seen"

struct dialect {
    const char *line_break;
    /* Writes printable text inside a quoted label so that it stays text. */
    void (*write_text)(FILE *stream, const char *text);
};

static void write_dot_text(FILE *stream, const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', stream);
        /* Graphviz reads entities even in a plain string, and passes U+FFFE and U+FFFF to SVG, which forbids them. */
        if (*text == '&') {
            fputs("&amp;", stream);
        } else if (!strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3)) {
            fputs("\xef\xbf\xbd", stream);
            text += 2;
        } else {
            fputc(*text, stream);
        }
    }
}

/* Mermaid looks inside quotes for markup, Markdown, icons (`fa:fa-car`) and `direction LR`. */
static bool is_plain_in_mermaid(const char *start, const char *at)
{
    if (*at == '_')
        return at > start && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
    if (*at == ':')
        return strncmp(at, ":fa-", 4) != 0;
    if (*at == ' ')
        return at - start < 9 || strncmp(at - 9, "direction", 9) != 0;
    return (unsigned char)*at >= 0x80 || isalnum((unsigned char)*at) || strchr(".,-+/()", *at);
}

static void write_mermaid_text(FILE *stream, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (is_plain_in_mermaid(text, at))
            fputc(*at, stream);
        else
            fprintf(stream, "#%d;", *at);
    }
}

static const struct dialect DOT = {"\\n", write_dot_text};
static const struct dialect MERMAID = {"<br>", write_mermaid_text};

static void write_edge_label(FILE *stream, const struct dialect *dialect, const struct snapshot *snapshot,
                             const struct words *labels, const struct snapshot_edge *edge)
{
    const char *callee = labels[edge->target - snapshot->nodes].text;
    const struct edge_totals *totals = &edge->totals;
    struct words place = words_place(edge);
    char first[UNITS_TEXT_SIZE];
    char second[UNITS_TEXT_SIZE];
    struct reasons reasons;

    if (strcmp(words_callee(edge, callee).text, callee) != 0) {
        dialect->write_text(stream, words_fit(slice_of(edge->hostname), REASON_COLUMNS).text);
        fputs(dialect->line_break, stream);
    }
    dialect->write_text(stream, words_protocol(edge).text);
    fputs(place.text[0] == ':' ? " " : "", stream);
    dialect->write_text(stream, place.text);
    if (totals->calls)
        fprintf(stream, "%s%s calls/s, p50 %s", dialect->line_break,
                units_format_count(snapshot_rate(snapshot, totals->calls), first),
                units_format_duration(latency_percentile_ns(&edge->latency, 50), second));
    fprintf(stream, "%s%s sent, %s received", dialect->line_break, units_format_size(totals->request_bytes, first),
            units_format_size(totals->response_bytes, second));
    if (totals->errors)
        fprintf(stream, "%serrors: %" PRIu64 " of %" PRIu64, dialect->line_break, totals->errors, totals->calls);
    reasons_list(edge, REASON_COLUMNS, &reasons);
    for (size_t index = 0; index < reasons.count; index++) {
        fputs(dialect->line_break, stream);
        dialect->write_text(stream, reasons.lines[index].text);
    }
}

bool topology_write_dot(FILE *stream, const struct snapshot *snapshot)
{
    struct words *labels = words_label_nodes(snapshot);

    if (!labels)
        return false;
    fputs("digraph talkmap {\n"
          "  rankdir=LR;\n"
          "  node [fontname=\"Helvetica\", shape=box, style=\"rounded,filled\", fillcolor=\"#e8f0fe\"];\n"
          "  edge [fontname=\"Helvetica\", fontsize=10, color=\"#555555\"];\n",
          stream);
    notes_write(stream, snapshot, "  // ", "  // ");
    if (!snapshot->edge_count)
        fputs("  label=\"" NOTHING_SEEN "\";\n", stream);
    for (size_t index = 0; index < snapshot->node_count; index++) {
        const struct snapshot_node *node = &snapshot->nodes[index];
        fprintf(stream, "  \"%s\" [label=\"", node->id);
        write_dot_text(stream, labels[index].text);
        fputs(node->kind == NODE_ADDRESS ? "\", style=dashed];\n" : "\"];\n", stream);
    }
    for (size_t index = 0; index < snapshot->edge_count; index++) {
        const struct snapshot_edge *edge = &snapshot->edges[index];
        fprintf(stream, "  \"%s\" -> \"%s\" [label=\"", edge->source->id, edge->target->id);
        write_edge_label(stream, &DOT, snapshot, labels, edge);
        fputc('"', stream);
        if (trouble_count(&edge->totals))
            fputs(", color=\"" FAILING_COLOUR "\", fontcolor=\"" FAILING_COLOUR "\", penwidth=2", stream);
        fputs("];\n", stream);
    }
    fputs("}\n", stream);
    free(labels);
    return true;
}

bool topology_write_mermaid(FILE *stream, const struct snapshot *snapshot)
{
    struct words *labels = words_label_nodes(snapshot);

    if (!labels)
        return false;
    fputs("flowchart LR\n", stream);
    notes_write(stream, snapshot, "  %% ", "  %% ");
    if (!snapshot->edge_count)
        fputs("  nothing[\"" NOTHING_SEEN "\"]\n", stream);
    for (size_t index = 0; index < snapshot->node_count; index++) {
        bool process = snapshot->nodes[index].kind == NODE_PROCESS;
        fprintf(stream, "  n%zu%s", index, process ? "(\"" : "[/\"");
        write_mermaid_text(stream, labels[index].text);
        fputs(process ? "\")\n" : "\"/]\n", stream);
    }
    for (size_t index = 0; index < snapshot->edge_count; index++) {
        const struct snapshot_edge *edge = &snapshot->edges[index];
        fprintf(stream, "  n%td %s|\"", edge->source - snapshot->nodes, trouble_count(&edge->totals) ? "==>" : "-->");
        write_edge_label(stream, &MERMAID, snapshot, labels, edge);
        fprintf(stream, "\"| n%td\n", edge->target - snapshot->nodes);
    }
    for (size_t index = 0; index < snapshot->edge_count; index++) {
        if (trouble_count(&snapshot->edges[index].totals))
            fprintf(stream, "  linkStyle %zu stroke:" FAILING_COLOUR "\n", index);
    }
    free(labels);
    return true;
}
