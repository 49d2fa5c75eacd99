#include "output/metrics/status_classes.h"

#include "base/macros.h"
#include "output/topology/reasons.h"
#include "proto/protocols.h"

static enum status_class class_of_http(const char *code)
{
    return strlen(code) == 3 && *code >= '1' && *code <= '5' ? (enum status_class)(*code - '1') : STATUS_UNKNOWN;
}

static enum status_class class_of_grpc(const char *code)
{
    if (!strcmp(code, "unknown"))
        return STATUS_UNKNOWN;
    return strcmp(code, "0") ? STATUS_ERROR : STATUS_OK;
}

static void add_http(uint64_t calls[STATUS_CLASSES], const struct snapshot_edge *edge)
{
    /* The HTTP statuses include those of the gRPC calls, which are taken off them, the likeliest first. */
    static const enum status_class order[] = {STATUS_2XX, STATUS_UNKNOWN, STATUS_5XX,
                                              STATUS_4XX, STATUS_3XX,     STATUS_1XX};
    uint64_t http[STATUS_CLASSES] = {0};
    uint64_t grpc_calls = 0;

    for (size_t index = 0; index < edge->status_count; index++)
        http[class_of_http(edge->statuses[index].code)] += edge->statuses[index].calls;
    for (size_t index = 0; index < edge->grpc_status_count; index++) {
        calls[class_of_grpc(edge->grpc_statuses[index].code)] += edge->grpc_statuses[index].calls;
        grpc_calls += edge->grpc_statuses[index].calls;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(order); index++) {
        uint64_t taken = MIN(http[order[index]], grpc_calls);
        calls[order[index]] += http[order[index]] - taken;
        grpc_calls -= taken;
    }
}

void status_classes_add(uint64_t calls[STATUS_CLASSES], const struct snapshot_edge *edge)
{
    if (protocol_family(edge->protocol) == FAMILY_HTTP) {
        add_http(calls, edge);
        return;
    }
    uint64_t not_failed = edge->totals.calls - edge->totals.errors;
    uint64_t unknown = MIN(reasons_unknown_statuses(edge), not_failed);

    calls[STATUS_OK] += not_failed - unknown;
    calls[STATUS_ERROR] += edge->totals.errors;
    calls[STATUS_UNKNOWN] += unknown;
}
