#include "task/tasks.h"
#include "output/topology/topology.h"
#include "server/routes/handlers.h"
#include "server/routes/profile_answer.h"

bool handle_tasks(struct request *request)
{
    tasks_write_all(request->backend->tasks, &request->answer);
    return true;
}

bool handle_task(struct request *request)
{
    return request_succeeded(request,
                             tasks_write_one(request->backend->tasks, request->id, &request->answer, &request->error));
}

static bool check_task(struct request *request)
{
    struct error warning = {""};

    if (!request_succeeded(request, tasks_check(request->backend->tasks, request->body, &warning, &request->error)))
        return false;
    json_write_open(&request->answer, NULL, '{');
    json_write_boolean(&request->answer, "valid", true);
    if (*warning.text)
        json_write_string(&request->answer, "warning", warning.text);
    json_write_close(&request->answer, '}');
    return true;
}

bool handle_task_start(struct request *request)
{
    bool dry_run = false;

    if (!request_get_dry_run(request, &dry_run))
        return false;
    if (dry_run)
        return check_task(request);
    if (!request_succeeded(request,
                           tasks_start(request->backend->tasks, request->body, request->id, &request->error)) ||
        !handle_task(request))
        return false;
    request->status = MHD_HTTP_CREATED;
    request_set_header(request, MHD_HTTP_HEADER_LOCATION, "/api/v1/tasks/%s", request->id);
    return true;
}

bool handle_task_stop(struct request *request)
{
    return request_succeeded(request, tasks_stop(request->backend->tasks, request->id, &request->error)) &&
           handle_task(request);
}

bool handle_task_topology(struct request *request)
{
    struct snapshot *topology;

    if (!request_succeeded(request, tasks_topology(request->backend->tasks, request->id, &topology, &request->error)))
        return false;
    bool written = topology_write_json(request->answer.stream, topology);
    snapshot_destroy(topology);
    return written || request_fail_memory(request);
}

bool handle_profile_offers(struct request *request)
{
    uint32_t pid = 0;

    if (!profile_answer_read_pid(request, &pid))
        return false;
    tasks_write_offers(request->backend->tasks, request_parameter(request, "service"), pid, &request->answer);
    return true;
}

static bool read_base(struct request *request, const char *id, struct profile_answer *answer)
{
    return request_succeeded(
               request, tasks_profile(request->backend->tasks, id, answer->event, &answer->base, &request->error)) ||
           request_fail(request, request->status, "base: %s", request->error.text);
}

bool handle_task_profile(struct request *request)
{
    const char *base_id = request_parameter(request, "base");
    struct profile_answer answer;

    bool written = profile_answer_begin(&answer, request, base_id != NULL) &&
                   request_succeeded(request, tasks_profile(request->backend->tasks, request->id, answer.event,
                                                            &answer.profile, &request->error)) &&
                   (!base_id || read_base(request, base_id, &answer)) && profile_answer_write(&answer, request);
    profile_answer_release(&answer);
    return written;
}
