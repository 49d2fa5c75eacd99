#ifndef TALKMAP_SERVER_HTTP_CONNECTIONS_H
#define TALKMAP_SERVER_HTTP_CONNECTIONS_H

#include "base/error.h"
#include "base/macros.h"
#include "talkmap/counters.h"

/* Holds the API's clients to their share of sockets, time and memory. libmicrohttpd's own timeout starts again with
 * every byte, and at its own cap it turns newcomers away, so a few slow clients could shut out all others. Here time
 * runs from the start of a phase, and a newcomer takes the place of whoever has waited longest.
 * Every function may be called from any thread. */
struct connections;
struct client;

#define CONNECTIONS_MAX 256
/* Includes those that are shut down and that libmicrohttpd has yet to close. */
#define CONNECTIONS_MAX_SOCKETS (CONNECTIONS_MAX + 64)
#define CONNECTIONS_MAX_MEMORY (64 * MIB)    /* for all request bodies and answers */
#define CONNECTIONS_SHARED_MEMORY (16 * MIB) /* a client gets no more while the others hold this much */
/* What a body or an answer may hold whatever other clients do, so that errors and health checks always get through. */
#define CONNECTIONS_FREE_MEMORY (16 * KIB)

#define CLIENT_READING_SECONDS 10
#define CLIENT_SENDING_SECONDS 60
#define CLIENT_IDLE_SECONDS 75 /* longer than a usual scrape interval */

enum client_phase {
    CLIENT_READING, /* from connecting, or from a later request's first line, to the request's end */
    CLIENT_WORKING, /* it waits for us, so it has no deadline and keeps its place */
    CLIENT_SENDING,
    CLIENT_IDLE,
    CLIENT_LINGERING, /* closed by libmicrohttpd; see `connections_leave` */
};

/* Starts a thread, which sleeps while there is no client. */
struct connections *connections_create(struct error *error);
/* Every client must have left. Accepts NULL. */
void connections_destroy(struct connections *connections);

/* To make room, another client's socket may be shut down; libmicrohttpd closes it. NULL if this one was refused. */
struct client *connections_admit(struct connections *connections, int socket);
/* Call it before the socket is closed. What the peer still sends is read and dropped for a moment, since a reset could
 * destroy the answer that refused it. Accepts a NULL client. */
void connections_leave(struct connections *connections, struct client *client);

/* Entering the phase that it is in doesn't restart the time. CLIENT_IDLE gives back all its memory. */
void connections_enter(struct connections *connections, struct client *client, enum client_phase phase);

/* Counts `bytes` against the cap on memory, if need be at the cost of clients that are slow to read their answers. */
bool connections_reserve(struct connections *connections, struct client *client, size_t bytes);

/* The API's limits since the start. */
void connections_count(struct connections *connections, enum limit limit);
void connections_read_counters(struct connections *connections, struct counters *counters);

#endif
