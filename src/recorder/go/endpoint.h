#ifndef TALKMAP_RECORDER_GO_ENDPOINT_H
#define TALKMAP_RECORDER_GO_ENDPOINT_H

#include "recorder/go/http.h"
#include "recorder/go/listeners.h"
#include "recorder/go/url.h"

#define ENDPOINT_LINE "`go http.ListenAndServe(\"localhost:6060\", nil)`"

/* A process's own net/http/pprof. */
struct endpoint {
    struct listeners listeners;
    struct listener listener;
    char base[PPROF_URL_MAX_LENGTH + ADDRESS_TEXT_SIZE + 32]; /* the URL of its index */
};

/* Takes seconds at most. `url` may be NULL. Close the endpoint even if it fails. */
bool endpoint_open(struct endpoint *endpoint, uint32_t pid, const char *url, struct error *error);
void endpoint_close(struct endpoint *endpoint);

/* `get.url` is relative to the index, as `heap` is. Any status but 200 fails. */
bool endpoint_get(const struct endpoint *endpoint, struct http_get get, struct http_answer *answer,
                  struct error *error);

#endif
