#ifndef TALKMAP_SERVER_ROUTES_ROUTES_H
#define TALKMAP_SERVER_ROUTES_ROUTES_H

#include "server/http/request.h"

enum route_flags {
    ROUTE_QUICK = 1,     /* it never waits, so it runs on the connections' thread and not behind slow queries */
    ROUTE_BODY = 2,      /* it reads the request's body; other routes drop it */
    ROUTE_ANY_QUERY = 4, /* it ignores the query, to which probes and scrapers add things of their own */
    ROUTE_PUBLISHED = 8, /* `--public-metrics` opens it */
};

struct route {
    const char *method;
    const char *path; /* may hold one `{id}`, or end with `{service}`, which takes slashes too */
    enum role role;   /* the least that may use it */
    request_handler *handler;
    const char *parameters[REQUEST_MAX_PARAMETERS + 1];
    unsigned flags;
};

/* The route that `request->role` may take, with the request's `id` and `names` set. Otherwise NULL, and the request has
 * failed with 401, 403, 404 or 405. */
const struct route *routes_select(struct request *request, const char *method, const char *path, bool public_metrics);

#endif
