#ifndef TALKMAP_CAPTURE_TLS_WRITERS_H
#define TALKMAP_CAPTURE_TLS_WRITERS_H

#include <stdbool.h>

/* Learns of writes to probed files. A probe stays at its offset when its file is overwritten, as by `cp`, and would
 * break the new program. So a lease makes a writer wait until the probes are gone and the file is closed. Where no
 * lease is given, inotify tells of the write just after it. The thread that watches must block all signals. */
struct writers {
    /* Each is readable when a file may have a writer, and may be -1. */
    int signals;
    int inotify;
};

struct writer_watch {
    bool leased;
    int number; /* inotify's, or -1 */
};

void writers_open(struct writers *writers);
void writers_close(struct writers *writers);

struct writer_watch writers_watch(const struct writers *writers, int file);
/* A lease lasts until the file is closed. */
void writers_unwatch(const struct writers *writers, struct writer_watch watch);

/* Drains both descriptors. Gives the number of a watch whose file was written to, or -1 when there are no more. */
int writers_next(const struct writers *writers);
/* Renews a lease that was broken by a writer who would not wait, as `touch` won't. */
bool writers_are_waiting(struct writer_watch watch, int file);

#endif
