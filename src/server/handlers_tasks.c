#include <microhttpd.h>

#include "daemon/dry_run.h"
#include "daemon/tasks.h"
#include "output/topology.h"
#include "server/handlers.h"

/* The cause of a failure is in `request->error` already. */
static bool succeeded(struct request *request, enum tasks_result result)
{
    static const unsigned statuses[] = {[TASKS_DONE] = MHD_HTTP_OK,
                                        [TASKS_REFUSED] = MHD_HTTP_BAD_REQUEST,
                                        [TASKS_UNKNOWN] = MHD_HTTP_NOT_FOUND,
                                        [TASKS_CONFLICT] = MHD_HTTP_CONFLICT,
                                        [TASKS_FAILED] = MHD_HTTP_SERVICE_UNAVAILABLE};

    request->status = statuses[result];
    return result == TASKS_DONE;
}

bool handle_tasks(struct request *request)
{
    tasks_write_all(request->backend->tasks, &request->answer);
    return true;
}

bool handle_task(struct request *request)
{
    return succeeded(request, tasks_write_one(request->backend->tasks, request->id, &request->answer, &request->error));
}

static bool check_task(struct request *request)
{
    if (!dry_run_task(request->body, request->backend->store, &request->error))
        return succeeded(request, TASKS_REFUSED);
    json_write_open(&request->answer, NULL, '{');
    json_write_boolean(&request->answer, "valid", true);
    json_write_close(&request->answer, '}');
    return true;
}

bool handle_task_start(struct request *request)
{
    static const char *const answers[] = {"true", "false", NULL};
    const char *dry_run = NULL;

    if (!request_get_choice(request, "dry_run", answers, &dry_run))
        return false;
    /* Elsewhere an empty parameter is as good as none, but whoever wrote this one wants no task started. */
    if (!dry_run && request->values[0])
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "'dry_run' must be true or false");
    if (dry_run == answers[0])
        return check_task(request);
    if (!succeeded(request, tasks_start(request->backend->tasks, request->body, request->id, &request->error)) ||
        !handle_task(request))
        return false;
    request->status = MHD_HTTP_CREATED;
    request_set_header(request, MHD_HTTP_HEADER_LOCATION, "/api/v1/tasks/%s", request->id);
    return true;
}

bool handle_task_stop(struct request *request)
{
    return succeeded(request, tasks_stop(request->backend->tasks, request->id, &request->error)) &&
           handle_task(request);
}

bool handle_task_topology(struct request *request)
{
    struct snapshot *topology;

    if (!succeeded(request, tasks_topology(request->backend->tasks, request->id, &topology, &request->error)))
        return false;
    bool written = topology_write_json(request->answer.stream, topology);
    snapshot_destroy(topology);
    return written || request_fail_memory(request);
}
