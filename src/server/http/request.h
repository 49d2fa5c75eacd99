#ifndef TALKMAP_SERVER_HTTP_REQUEST_H
#define TALKMAP_SERVER_HTTP_REQUEST_H

#include <microhttpd.h>

#include "base/json_writer.h"
#include "config/tokens.h"
#include "policy/answer.h"
#include "server/http/backend.h"
#include "server/http/connections.h"

#define REQUEST_MAX_PARAMETERS 10 /* that a route takes */
#define REQUEST_ID_SIZE 256

/* All that a route's handler sees and sets. The request has passed the checks of its role and its parameters' names. */
struct request {
    const struct server_backend *backend;
    struct connections *connections;
    enum role role;
    char id[REQUEST_ID_SIZE];   /* what stood for `{id}` or `{service}` in the path */
    char span[REQUEST_ID_SIZE]; /* and for `{span}` */
    const char *const *names;   /* of the route's parameters, then NULL */
    const char *values[REQUEST_MAX_PARAMETERS];
    struct slice body;
    const struct page_file *file; /* that the path names, or NULL */

    struct json_writer answer; /* its stream writes to memory, and takes other formats too */
    unsigned status;           /* 200 to begin with */
    const char *content_type;  /* static; JSON to begin with */
    const char *policy;        /* for content security; static or `policy_text`, and forbids all to begin with */
    char policy_text[256];
    const char *header_name; /* of one more header; static, or NULL */
    char header_value[128];
    struct error error;
};

/* A handler that returns false has called `request_fail`, and whatever it wrote is dropped. */
typedef bool request_handler(struct request *request);

/* Makes the answer `{"error": cause}`. Returns false. An argument may be `request->error.text`. */
bool request_fail(struct request *request, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Takes the status from `answer`. The cause of a failure must be in `request->error`. */
bool request_succeeded(struct request *request, enum answer answer);
/* Fails with 503 and the cause that is in `request->error`. */
bool request_fail_backend(struct request *request);
bool request_fail_memory(struct request *request);

void request_set_header(struct request *request, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fails on a name that the route doesn't take, and on one that is repeated. `value` outlives the request. */
bool request_add_parameter(struct request *request, const char *name, const char *value);
/* NULL if it is missing or empty. */
const char *request_parameter(const struct request *request, const char *name);
/* 0 for anything but digits. */
uint64_t request_parse_count(const char *text);

/* These fail with 400, and leave the value as it is if the parameter is missing. */
bool request_get_times(struct request *request, const char *from, const char *to, uint64_t *from_ns, uint64_t *to_ns);
/* Also fails if `dry_run` is empty. */
bool request_get_dry_run(struct request *request, bool *dry_run);
/* `choices` ends with NULL; the value is one of them. */
bool request_get_choice(struct request *request, const char *name, const char *const *choices, const char **value);

/* The window of a query that names none: the last five minutes up to the last whole second, or a whole capture file. */
void request_default_window(const struct request *request, uint64_t *from_ns, uint64_t *to_ns);
/* `from` and `to`, with that default for each that is missing. */
bool request_get_window(struct request *request, uint64_t *from_ns, uint64_t *to_ns);

#endif
