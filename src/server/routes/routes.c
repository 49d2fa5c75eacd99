#include "server/routes/routes.h"

#include "server/routes/handlers.h"

/* A test holds docs/openapi.yaml to this table. */
static const struct route ROUTES[] = {
    {"GET", "/healthz", ROLE_NONE, handle_health, {NULL}, ROUTE_QUICK | ROUTE_ANY_QUERY},
    {"GET", "/metrics", ROLE_METRICS, handle_metrics, {NULL}, ROUTE_QUICK | ROUTE_ANY_QUERY | ROUTE_PUBLISHED},
    {"GET", "/api/v1/nodegraph", ROLE_METRICS, handle_nodegraph, {"from", "to"}, 0},
    {"GET", "/api/v1/whoami", ROLE_VIEWER, handle_whoami, {NULL}, ROUTE_QUICK},
    {"GET", "/api/v1/history", ROLE_VIEWER, handle_history, {NULL}, 0},
    {"GET", "/api/v1/topology", ROLE_VIEWER, handle_topology, {"from", "to"}, 0},
    {"GET",
     "/api/v1/edges/{id}/series",
     ROLE_VIEWER,
     handle_series,
     {"from", "to", "step", "endpoint", "statement"},
     0},
    {"GET",
     "/api/v1/samples",
     ROLE_VIEWER,
     handle_samples,
     {"edge", "task", "reason", "kind", "distinct", "from", "to", "limit", "cursor"},
     0},
    {"GET", "/api/v1/samples/{id}", ROLE_VIEWER, handle_sample, {"format"}, 0},
    {"GET",
     "/api/v1/traces",
     ROLE_VIEWER,
     handle_traces,
     {"task", "service", "edge", "from", "to", "limit", "cursor", "after"},
     0},
    {"GET", "/api/v1/traces/{id}", ROLE_VIEWER, handle_trace, {"number"}, 0},
    {"GET",
     "/api/v1/traces/{id}/spans/{span}/profile",
     ROLE_VIEWER,
     handle_span_profile,
     {"format", "by", "children"},
     0},
    {"GET", "/api/v1/tasks", ROLE_VIEWER, handle_tasks, {NULL}, 0},
    {"POST", "/api/v1/tasks", ROLE_OPERATOR, handle_task_start, {"dry_run"}, ROUTE_BODY},
    {"GET", "/api/v1/tasks/{id}", ROLE_VIEWER, handle_task, {NULL}, 0},
    {"POST", "/api/v1/tasks/{id}/stop", ROLE_OPERATOR, handle_task_stop, {NULL}, 0},
    {"GET", "/api/v1/tasks/{id}/topology", ROLE_VIEWER, handle_task_topology, {NULL}, 0},
    {"GET",
     "/api/v1/tasks/{id}/profile",
     ROLE_VIEWER,
     handle_task_profile,
     {"format", "by", "pid", "base", "event"},
     0},
    {"GET", "/api/v1/profile-offers", ROLE_OPERATOR, handle_profile_offers, {"service", "pid"}, 0},
    {"GET", "/api/v1/profiles", ROLE_VIEWER, handle_profiles, {"from", "to"}, 0},
    {"GET",
     "/api/v1/profiles/{service}",
     ROLE_VIEWER,
     handle_service_profile,
     {"from", "to", "version", "format", "by", "pid", "base_from", "base_to", "base_version", "event"},
     0},
    {"GET", "/api/v1/policies", ROLE_VIEWER, handle_policies, {NULL}, 0},
    {"GET", "/api/v1/policies/{service}", ROLE_VIEWER, handle_policy, {NULL}, 0},
    {"PUT", "/api/v1/policies/{service}", ROLE_OPERATOR, handle_policy_save, {"dry_run"}, ROUTE_BODY},
    {"DELETE", "/api/v1/policies/{service}", ROLE_OPERATOR, handle_policy_delete, {NULL}, 0},
};

/* Stands for each file of the page. */
static const struct route PAGE = {"GET", NULL, ROLE_NONE, handle_page_file, {NULL}, ROUTE_QUICK | ROUTE_ANY_QUERY};

static bool match_path(const char *pattern, const char *path, struct request *request)
{
    const char *placeholder = strchr(pattern, '{');

    if (!placeholder)
        return !strcmp(pattern, path);
    size_t before = (size_t)(placeholder - pattern);
    if (strncmp(pattern, path, before) != 0)
        return false;
    size_t length = strcspn(path + before, strcmp(placeholder, "{service}") ? "/" : "");
    if (!length || length >= REQUEST_ID_SIZE ||
        !match_path(strchr(placeholder, '}') + 1, path + before + length, request))
        return false;
    snprintf(slice_starts_with(slice_of(placeholder), SLICE("{span}")) ? request->span : request->id, REQUEST_ID_SIZE,
             "%.*s", (int)length, path + before);
    return true;
}

static void add_method(char *list, size_t size, const char *method)
{
    size_t length = strlen(list);
    snprintf(list + length, size - length, "%s%s", length ? ", " : "", strcmp(method, "GET") ? method : "GET, HEAD");
}

static enum role role_needed(const struct route *route, bool public_metrics)
{
    return public_metrics && (route->flags & ROUTE_PUBLISHED) ? ROLE_NONE : route->role;
}

const struct route *routes_select(struct request *request, const char *method, const char *path, bool public_metrics)
{
    const struct route *chosen = NULL;
    char allowed[64] = "";
    bool open = false;

    request->file = find_page_file(path);
    for (size_t index = 0; index <= ARRAY_LENGTH(ROUTES); index++) {
        const struct route *route = index < ARRAY_LENGTH(ROUTES) ? &ROUTES[index] : &PAGE;
        if (route == &PAGE ? !request->file : !match_path(route->path, path, request))
            continue;
        add_method(allowed, sizeof allowed, route->method);
        open = open || role_needed(route, public_metrics) == ROLE_NONE;
        if (!strcmp(route->method, strcmp(method, "HEAD") ? method : "GET"))
            chosen = route;
    }
    if (request->role == ROLE_NONE && !open) {
        request_set_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"talkmap\"");
        request_fail(request, MHD_HTTP_UNAUTHORIZED,
                     "the token is missing or wrong: send 'Authorization: Bearer TOKEN' with one from the data folder");
    } else if (!*allowed) {
        request_fail(request, MHD_HTTP_NOT_FOUND, "there is no such route");
    } else if (!chosen) {
        request_set_header(request, MHD_HTTP_HEADER_ALLOW, "%s", allowed);
        request_fail(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes only %s", allowed);
    } else if (request->role < role_needed(chosen, public_metrics)) {
        request_fail(request, MHD_HTTP_FORBIDDEN, "this needs the %s token, not the %s token", role_name(chosen->role),
                     role_name(request->role));
    } else {
        request->names = chosen->parameters;
        return chosen;
    }
    return NULL;
}
