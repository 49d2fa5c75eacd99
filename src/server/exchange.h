#ifndef TALKMAP_SERVER_EXCHANGE_H
#define TALKMAP_SERVER_EXCHANGE_H

#include <microhttpd.h>

#include "config/tokens.h"
#include "server/http/connections.h"
#include "server/http/workers.h"
#include "server/server.h"

#define EXCHANGE_MAX_BODY MIB

/* Takes one request from its first line to its answer's last byte. These are libmicrohttpd's callbacks, and the first
 * argument of each is the service. */
struct service {
    struct server_backend backend;
    struct tokens tokens;
    bool public_metrics;
    struct connections *connections;
    struct workers *workers;
};

void exchange_note_connection(void *context, struct MHD_Connection *connection, void **client,
                              enum MHD_ConnectionNotificationCode code);
void *exchange_begin(void *context, const char *target, struct MHD_Connection *connection);
enum MHD_Result exchange_continue(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes, size_t *length,
                                  void **state);
void exchange_end(void *context, struct MHD_Connection *connection, void **state, enum MHD_RequestTerminationCode code);

/* For the service's workers. */
workers_function exchange_work;

#endif
