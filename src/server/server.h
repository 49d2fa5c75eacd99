#ifndef TALKMAP_SERVER_SERVER_H
#define TALKMAP_SERVER_SERVER_H

#include <stdio.h>

#include "base/error.h"
#include "talkmap/address.h"
#include "talkmap/counters.h"

#define SERVER_DEFAULT_LISTEN "127.0.0.1:7117"

struct policies;
struct store;
struct tasks;

/* The daemon's HTTP API. It answers on threads of its own, which block every signal. */
struct server;

/* The strings outlive the server. */
struct server_options {
    struct address listen;
    const char *data_directory;  /* exists, and no other daemon uses it; the token files lie there */
    const char *tls_certificate; /* paths of PEM files; both or neither */
    const char *tls_key;
    bool public_metrics; /* /metrics needs no token */
};

/* What the routes ask. All of it outlives the server, and the functions are called from several threads at once. */
struct server_backend {
    struct store *store;
    struct tasks *tasks;
    struct policies *policies;
    uint64_t profile_every_ns; /* 0 if no always-on profiles are being taken */
    void *context;
    /* The window of a query that names none: the last five minutes up to the last whole second, or a whole capture
     * file. Its end is also "now" for a query that gives only `from`. */
    void (*default_window)(void *context, uint64_t *from_ns, uint64_t *to_ns);
    /* False with the cause, which anybody may read: it holds no path and nothing captured. */
    bool (*is_healthy)(void *context, struct error *cause);
    /* The whole of /metrics. `refusals` are the server's own limits since its start, to be shown with the others.
     * It only writes to memory, so it may hold a lock. False if memory ran out. */
    bool (*write_metrics)(void *context, FILE *stream, const struct counters *refusals);
};

/* Reads `127.0.0.1:7117`, `[::1]:7117`, `localhost:7117` or `:7117` (every IPv4 address). Port 0 means any free one.
 * A failure is a bad flag. */
bool server_parse_listen(const char *text, struct address *address, struct error *error);

/* Reads the certificate, listens, and reads or makes the token files. Warns if the address is not loopback and there
 * is no TLS. Clients wait until `server_start`. */
struct server *server_create(const struct server_options *options, struct error *error);
/* `backend` is copied. */
bool server_start(struct server *server, const struct server_backend *backend, struct error *error);
/* Closes every connection and waits for the threads. Accepts NULL. */
void server_destroy(struct server *server);

/* Where it listens, with the real port. */
const struct address *server_address(const struct server *server);
/* Such as `http://127.0.0.1:7117`. It lasts as long as the server. */
const char *server_url(const struct server *server);

#endif
