#ifndef TALKMAP_PROC_SOCKETS_OWN_H
#define TALKMAP_PROC_SOCKETS_OWN_H

#include "talkmap/conversation.h"

/* The TCP connections that this process has lately made to those that it profiles. The map leaves them out, since a
 * request that takes a minute, or tries the wrong port, says nothing of the service. For any thread, with no lock. */

#define OWN_CONNECTIONS_KEPT 1024 /* older ones are forgotten, and show as any others do */

/* Call it just before connecting. */
void own_connections_add(uint32_t netns, uint16_t client_port, uint16_t server_port, uint64_t now_ns);
/* The two parties may be either way round. */
bool own_connections_have(const struct conversation *conversation, uint64_t opened_ns);

#endif
