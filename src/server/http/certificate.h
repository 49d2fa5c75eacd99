#ifndef TALKMAP_SERVER_HTTP_CERTIFICATE_H
#define TALKMAP_SERVER_HTTP_CERTIFICATE_H

#include "base/error.h"

/* The server's TLS identity as PEM text. Starts zeroed. */
struct certificate {
    char *chain;
    char *key;
};

/* Checks that each file is what it should be and that they belong together. Release it after a failure too. */
bool certificate_load(struct certificate *certificate, const char *chain_path, const char *key_path,
                      struct error *error);
void certificate_release(struct certificate *certificate);

#endif
