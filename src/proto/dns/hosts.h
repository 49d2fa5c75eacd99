#ifndef TALKMAP_PROTO_DNS_HOSTS_H
#define TALKMAP_PROTO_DNS_HOSTS_H

#include "proto/dns/wire.h"
#include "talkmap/protocol.h"

/* Gives the name that was asked for to each address that the answers lead to from it. */
void dns_name_hosts(struct parse_context *context, const struct dns_message *response);

#endif
