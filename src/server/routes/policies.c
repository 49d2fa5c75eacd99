#include "policy/policies.h"
#include "server/routes/handlers.h"

bool handle_policies(struct request *request)
{
    policies_write_all(request->backend->policies, &request->answer);
    return true;
}

bool handle_policy(struct request *request)
{
    return request_succeeded(
        request, policies_write_one(request->backend->policies, request->id, &request->answer, &request->error));
}

bool handle_policy_save(struct request *request)
{
    struct policies *policies = request->backend->policies;
    bool dry_run = false;

    if (!request_get_dry_run(request, &dry_run))
        return false;
    struct policy *policy = policy_parse("request", request->body, request->id, &request->error);
    if (!policy)
        return request_succeeded(request, ANSWER_REFUSED);
    if (dry_run)
        return request_succeeded(request, policies_try(policies, policy, &request->answer, &request->error));
    return request_succeeded(request,
                             policies_put(policies, policy, POLICY_FROM_API, &request->answer, &request->error));
}

bool handle_policy_delete(struct request *request)
{
    if (!request_succeeded(request, policies_delete(request->backend->policies, request->id, &request->error)))
        return false;
    json_write_open(&request->answer, NULL, '{');
    json_write_string(&request->answer, "deleted", request->id);
    json_write_close(&request->answer, '}');
    return true;
}
