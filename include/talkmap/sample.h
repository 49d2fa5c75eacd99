#ifndef TALKMAP_SAMPLE_H
#define TALKMAP_SAMPLE_H

#include "talkmap/call.h"
#include "talkmap/conversation.h"

/* Where a call took place. Borrowed like the call itself. */
struct call_site {
    const struct conversation *conversation;
    const char *edge_id;
    const char *source_name; /* the names of the edge's nodes */
    const char *target_name;
    const char *source_service; /* and their services */
    const char *target_service;
    const char *source_hostname; /* NULL where there is none */
    const char *target_hostname; /* the name that the caller asked for */
    bool tls;
};

struct sample_header {
    struct slice name;
    struct slice value;
};

/* A message as it is shown: decoded, cut to the rule's size and redacted. */
struct sample_message {
    const struct sample_header *headers;
    size_t header_count;
    struct slice body; /* UTF-8, maybe invalid, if `text`; else raw bytes that an output must encode */
    bool text;
    bool truncated;
    uint64_t size; /* of the whole body as it was sent */
};

/* A sampled call, already redacted. Everything is borrowed until the function that receives it returns. */
struct sample {
    const struct call_site *site;
    const char *rule;   /* its name; NULL if it has none */
    const char *reason; /* `5xx`, `4xx`, `slow`, `uri`, `unanswered`, `aborted`, `abandoned` or `login` */
    const char *protocol;
    uint64_t start_ns;
    uint64_t duration_ns;
    bool answered;
    bool error;
    bool aborted; /* these three as in a call, whatever the reason */
    bool abandoned;
    bool refused_login;
    int http_status; /* 0 where there is none */
    struct slice status;
    struct slice grpc_status; /* as in a call */
    struct slice method;
    struct slice uri;
    struct slice version;
    struct slice endpoint;
    struct slice login_error;
    struct slice trace_id;                 /* empty if there is none */
    const struct sample_message *request;  /* NULL if the rule doesn't keep it */
    const struct sample_message *response; /* the same, and NULL if unanswered */
};

#endif
