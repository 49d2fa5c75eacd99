#ifndef TALKMAP_RECORDER_JVM_ATTACH_H
#define TALKMAP_RECORDER_JVM_ATTACH_H

#include "base/macros.h"
#include "recorder/jvm/jvm.h"
#include "talkmap/slice.h"

/* HotSpot's attach protocol, as jcmd speaks it. The JVM's /tmp is hostile: no link in it is followed. Errors are
 * clauses about "it". */

#define ATTACH_MAX_REPLY (256 * KIB) /* the rest is dropped */

struct attach_reply {
    struct slice text; /* untrusted, with a NUL after it; points into `bytes` */
    char bytes[ATTACH_MAX_REPLY];
};

/* Has it listen, unless it does already. Only this sends a signal. */
bool attach_begin(const struct jvm *jvm, struct error *error);
/* Withdraws the request of an `attach_begin` whose process was killed. */
void attach_abandon(const struct jvm *jvm);

/* Runs a command of jcmd's. Many of them report a failure only in their text. */
bool attach_run(const struct jvm *jvm, struct attach_reply *reply, struct error *error, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* Loads a native agent, or calls it again. */
bool attach_load(const struct jvm *jvm, const char *library, const char *options, struct attach_reply *reply,
                 struct error *error);
/* Gives the start of a reply as the cause, after `what`. Returns false. */
bool attach_explain(const char *what, struct slice reply, struct error *error);

/* Makes a new file in its /tmp that belongs to its user, and opens that for reading and writing. -1 on failure. */
int attach_create_file(const struct jvm *jvm, const char *name, struct error *error);
void attach_remove_file(const struct jvm *jvm, const char *name);

#endif
