#ifndef TALKMAP_SERVER_SERVER_H
#define TALKMAP_SERVER_SERVER_H

#include "base/error.h"
#include "server/http/backend.h"
#include "talkmap/address.h"

#define SERVER_DEFAULT_LISTEN "127.0.0.1:7117"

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
