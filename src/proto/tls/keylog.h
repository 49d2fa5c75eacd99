#ifndef TALKMAP_PROTO_TLS_KEYLOG_H
#define TALKMAP_PROTO_TLS_KEYLOG_H

#include "base/error.h"
#include "talkmap/counters.h"
#include "talkmap/slice.h"

/* The secrets of TLS connections, in the format of SSLKEYLOGFILE. They stay in memory, and no message quotes them. */
struct keylog;

#define KEYLOG_MAX_SECRETS 131072
#define TLS_RANDOM_SIZE 32
#define TLS_MAX_SECRET 48

enum secret_kind {
    SECRET_MASTER, /* TLS 1.2 */
    SECRET_CLIENT, /* TLS 1.3: each side's first for application data */
    SECRET_SERVER,
};

/* NULL if memory ran out. */
struct keylog *keylog_create(struct counters *counters);
/* Accepts NULL. */
void keylog_destroy(struct keylog *keylog);

/* The file may grow, be emptied or be replaced. `path` outlives the key log. */
bool keylog_follow(struct keylog *keylog, const char *path, struct error *error);
/* Takes whole lines. Past the cap, the oldest secrets are forgotten. */
void keylog_add(struct keylog *keylog, struct slice lines);

/* Reads on in the file if it must. Empty if there is none, and else borrowed until the next call. */
struct slice keylog_find(struct keylog *keylog, enum secret_kind kind, const uint8_t random[TLS_RANDOM_SIZE]);

#endif
