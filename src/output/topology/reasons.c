#include "output/topology/reasons.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/macros.h"

struct phrase {
    const char *one;
    const char *many;
};

static const struct phrase ABORTED = {"response was cut off by the callee", "responses were cut off by the callee"};
static const struct phrase RESETS = {"connection ended with a reset", "connections ended with a reset"};
static const struct phrase UNKNOWN_STATUSES = {"status not seen, so errors may be missing",
                                               "statuses not seen, so errors may be missing"};

static const struct phrase BEGUN = {"failure begins here", "failures begin here"};
static const struct phrase PASSED_ON = {"failure was passed on from a later call",
                                        "failures were passed on from later calls"};

static const struct phrase TROUBLES[TROUBLE_KINDS] = {
    [TROUBLE_UNANSWERED] = {"request got no answer", "requests got no answer"},
    [TROUBLE_FAILED_CONNECTS] = {"connect refused or timed out", "connects refused or timed out"},
    [TROUBLE_ABANDONED] = {"caller gave up before the answer", "callers gave up before the answer"},
    [TROUBLE_REFUSED_LOGINS] = {"login was refused", "logins were refused"},
    [TROUBLE_SLOW_CONNECTS] = {"connect had to repeat its SYN", "connects had to repeat their SYN"},
    [TROUBLE_WAITING] = {"request is still waiting", "requests are still waiting"},
};

static void add_line(struct reasons *reasons, size_t columns, uint64_t count, struct phrase phrase)
{
    char text[WORDS_SIZE];

    snprintf(text, sizeof text, "%" PRIu64 " %s", count, count == 1 ? phrase.one : phrase.many);
    if (count)
        reasons->lines[reasons->count++] = words_fit(slice_of(text), columns);
}

/* Ends the last line with a colon, and puts `detail` behind it or on the next line. */
static void add_detail(struct reasons *reasons, size_t columns, const char *detail)
{
    struct words fitted = words_fit(slice_of(detail), columns);
    char *line = reasons->lines[reasons->count - 1].text;
    size_t length = strlen(line);
    bool fits = length + strlen(": ") + words_width(fitted.text) <= columns;

    if (length < columns)
        snprintf(line + length, WORDS_SIZE - length, ":%s%.*s", fits ? " " : "", fits ? 4 * (int)(columns - length) : 0,
                 fitted.text);
    if (!fits)
        reasons->lines[reasons->count++] = fitted;
}

static void add_trouble(struct reasons *reasons, size_t columns, const struct snapshot_edge *edge,
                        const struct trouble *trouble)
{
    char duration[UNITS_TEXT_SIZE];
    char slowest[WORDS_SIZE];

    if (trouble->kind == TROUBLE_ERRORS) {
        add_line(reasons, columns, edge->totals.aborted, ABORTED);
        return;
    }
    add_line(reasons, columns, trouble->count, TROUBLES[trouble->kind]);
    if (trouble->kind == TROUBLE_REFUSED_LOGINS && *edge->login_error)
        add_detail(reasons, columns, edge->login_error);
    if (trouble->kind == TROUBLE_SLOW_CONNECTS && edge->connect_latency.count) {
        snprintf(slowest, sizeof slowest, "the slowest took %s",
                 units_format_duration(edge->connect_latency.max_ns, duration));
        add_detail(reasons, columns, slowest);
    }
}

void reasons_list(const struct snapshot_edge *edge, size_t columns, struct reasons *reasons)
{
    struct trouble troubles[TROUBLE_KINDS];
    size_t count = trouble_list(&edge->totals, troubles);

    reasons->count = 0;
    for (size_t index = 0; index < count; index++)
        add_trouble(reasons, columns, edge, &troubles[index]);
    add_line(reasons, columns, count ? edge->totals.failures_begun : 0, BEGUN);
    reasons->failing = reasons->count;
    add_line(reasons, columns, count ? edge->totals.failures_passed_on : 0, PASSED_ON);
    /* Many healthy programs end their connections with a reset, so it is only worth a line beside a failure. */
    add_line(reasons, columns, count ? edge->totals.resets : 0, RESETS);
    add_line(reasons, columns, reasons_unknown_statuses(edge), UNKNOWN_STATUSES);
}

static uint64_t unknown_among(const struct snapshot_status *statuses, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        if (!strcmp(statuses[index].code, "unknown"))
            return statuses[index].calls;
    }
    return 0;
}

uint64_t reasons_unknown_statuses(const struct snapshot_edge *edge)
{
    uint64_t plain = unknown_among(edge->statuses, edge->status_count);
    uint64_t grpc = unknown_among(edge->grpc_statuses, edge->grpc_status_count);

    return MAX(plain, grpc);
}
