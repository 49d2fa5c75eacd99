#ifndef TALKMAP_CLIENT_CLIENT_H
#define TALKMAP_CLIENT_CLIENT_H

#include <jansson.h>

#include "base/error.h"
#include "base/macros.h"
#include "talkmap/slice.h"

#define CLIENT_MAX_ANSWER (256 * MIB)
#define CLIENT_PATH_SIZE 512

/* A connection to a daemon's API. The token goes to that URL alone: through no proxy, and after no redirect. For one
 * thread. */
struct client;

struct client_options {
    const char *url;     /* `http://` or `https://`, a host, and maybe a port and a path; or `HOST[:PORT]` */
    const char *ca_file; /* NULL for the system's authorities */
    /* Asked at least every second while a request waits. True makes it fail. May be NULL. */
    bool (*is_cancelled)(void *listener);
    void *listener;
};

/* Checks the URL, and connects to nothing yet. */
struct client *client_create(const struct client_options *options, struct error *error);
/* Accepts NULL. */
void client_destroy(struct client *client);

/* Whether its host is `localhost` or a loopback address. */
bool client_is_local(const struct client *client);
const char *client_url(const struct client *client);

/* `path` is read now, and named in the error if the daemon refuses the token. */
bool client_use_token(struct client *client, const char *path, struct error *error);

/* Gets `path`, or posts `body` to it if that is not NULL. The answer is valid until the next request. Any status but
 * 2xx fails, with the daemon's own message. */
bool client_fetch(struct client *client, const char *path, const char *body, struct slice *answer, struct error *error);
/* The same for an answer that is a JSON object, which the caller releases. */
json_t *client_fetch_json(struct client *client, const char *path, const char *body, struct error *error);
/* The HTTP status of the last request; 0 if it got none. */
long client_status(const struct client *client);

/* A string member of an answer; empty if there is none. */
const char *client_text(const json_t *object, const char *key);

#endif
