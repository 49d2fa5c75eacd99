#ifndef TALKMAP_RECORDER_GO_URL_H
#define TALKMAP_RECORDER_GO_URL_H

#include "base/error.h"
#include "talkmap/address.h"

#define PPROF_URL_MAX_LENGTH 255
#define PPROF_USUAL_PATH "/debug/pprof/"

/* Where the user says that net/http/pprof is served. */
struct pprof_url {
    bool secure;
    bool is_localhost; /* so it may be ::1 as well as `address` */
    struct address address;
    char path[PPROF_URL_MAX_LENGTH + sizeof PPROF_USUAL_PATH]; /* of the index, with a slash at its end */
};

/* No name is ever looked up. The path may be left out, or be that of a profile. */
bool pprof_url_parse(const char *text, struct pprof_url *url, struct error *error);

#endif
