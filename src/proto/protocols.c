#include "proto/protocols.h"

#include "proto/http1/http1.h"
#include "proto/tls/tls.h"

const struct protocol *const PROTOCOLS[] = {
    &HTTP1_PROTOCOL,
    &TLS_PROTOCOL,
    NULL,
};
