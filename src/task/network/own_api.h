#ifndef TALKMAP_TASK_NETWORK_OWN_API_H
#define TALKMAP_TASK_NETWORK_OWN_API_H

#include "config/tokens.h"
#include "talkmap/sample.h"

/* Tells calls to the daemon's own API from all others: a sample of one would hold tokens and other samples. */
struct own_api {
    struct address listen; /* port 0 in a capture file, where no address is the daemon's */
    uint32_t pid;
    uint32_t netns;
    struct tokens tokens;
    struct address probed; /* the last address that was tried, and whether it is this machine's */
    bool probed_is_local;
};

bool own_api_init(struct own_api *api, const struct address *listen, const char *data_directory, struct error *error);

/* True for a call to the listener, and for one on any edge that carries a token, as it does on its way to a proxy.
 * Also for an OTLP export, since the trace of one that failed would be exported in turn. */
bool own_api_has_call(struct own_api *api, const struct call_site *site, const struct call *call);

#endif
