#include <inttypes.h>

#include "output/metrics/prometheus.h"
#include "server/routes/handlers.h"
#include "store/store.h"

#define STALLED_NS (10 * SECOND_NS)

bool handle_health(struct request *request)
{
    struct store_status history = store_status(request->backend->store);
    struct counters refusals;
    uint64_t cut_off = 0;

    /* Anybody may read the cause. It holds no path and nothing captured. */
    if (!history.healthy)
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", history.problem);
    if (history.step_age_ns > STALLED_NS)
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "capture has been stalled for %" PRIu64 " s",
                            history.step_age_ns / SECOND_NS);
    connections_read_counters(request->connections, &refusals);
    for (size_t index = 0; index < refusals.limit_count; index++)
        cut_off += refusals.limits[index].count;
    json_write_open(&request->answer, NULL, '{');
    json_write_string(&request->answer, "status", "ok");
    json_write_count(&request->answer, "clients_cut_off", cut_off);
    json_write_close(&request->answer, '}');
    return true;
}

bool handle_metrics(struct request *request)
{
    struct counters refusals;

    connections_read_counters(request->connections, &refusals);
    request->content_type = PROMETHEUS_CONTENT_TYPE;
    return request->backend->write_metrics(request->backend->context, request->answer.stream, &refusals) ||
           request_fail_memory(request);
}

bool handle_whoami(struct request *request)
{
    json_write_open(&request->answer, NULL, '{');
    json_write_string(&request->answer, "role", role_name(request->role));
    json_write_string(&request->answer, "version", TALKMAP_VERSION);
    json_write_close(&request->answer, '}');
    return true;
}
