#ifndef TALKMAP_RECORDER_GO_HTTP_H
#define TALKMAP_RECORDER_GO_HTTP_H

#include "base/error.h"
#include "base/varint.h"
#include "recorder/go/stop.h"

/* One GET on a socket that is connected already. Times are on CLOCK_MONOTONIC. */
struct http_get {
    const char *url;
    size_t most; /* bytes of body */
    uint64_t deadline_ns;
    int stop; /* a descriptor or -1. It brings the deadline forward, by `stop_deadline` */
    /* If not 0: then, or at the stop, the socket is shut for writing. Go then ends a CPU profile, and still sends it.
     */
    uint64_t enough_ns;
};

struct http_answer {
    long status;   /* 0 if none came */
    bool is_pprof; /* it is an error of net/http/pprof's own */
    bool is_late;
    struct encoding body; /* the caller frees its `data`, even after a failure */
};

/* Closes the socket. True for a whole answer, whatever its status. */
bool http_get(int socket, const struct http_get *get, struct http_answer *answer, struct error *error);

bool http_answer_has(const struct http_answer *answer, const char *text);

#endif
