#include "proto/protocols.h"

#include "proto/amqp/amqp.h"
#include "proto/dns/dns.h"
#include "proto/fastcgi/fastcgi.h"
#include "proto/http1/http1.h"
#include "proto/http2/http2.h"
#include "proto/kafka/kafka.h"
#include "proto/memcached/memcached.h"
#include "proto/mongodb/mongodb.h"
#include "proto/mysql/mysql.h"
#include "proto/postgresql/postgresql.h"
#include "proto/redis/redis.h"
#include "proto/socks/socks.h"
#include "proto/tls/tls.h"

const struct protocol *const PROTOCOLS[] = {
    &HTTP1_PROTOCOL, &TLS_PROTOCOL, &HTTP2_PROTOCOL, &POSTGRESQL_PROTOCOL, &MYSQL_PROTOCOL, &MEMCACHED_PROTOCOL,
    &REDIS_PROTOCOL, &DNS_PROTOCOL, &SOCKS_PROTOCOL, &FASTCGI_PROTOCOL,    &AMQP_PROTOCOL,  &MONGODB_PROTOCOL,
    &KAFKA_PROTOCOL, NULL,
};

const struct protocol *protocol_named(const char *name)
{
    for (const struct protocol *const *each = PROTOCOLS; *each; each++) {
        if (!strcmp((*each)->name, name) || ((*each)->variant && !strcmp((*each)->variant, name)))
            return *each;
    }
    return NULL;
}

enum protocol_family protocol_family(const char *name)
{
    const struct protocol *protocol = protocol_named(name);

    return protocol ? protocol->family : FAMILY_UNKNOWN;
}
