#ifndef TALKMAP_RECORDER_JVM_SESSION_H
#define TALKMAP_RECORDER_JVM_SESSION_H

#include "recorder/jvm/attach.h"
#include "recorder/jvm/jfr/stacks.h"
#include "talkmap/profiler.h"

/* One recording in one JVM. */

/* The JVM ends a recording by itself this long after its time, in case both talkmap and its guard are killed. */
#define SESSION_GRACE_SECONDS 5
#define SESSION_NAME_SIZE 64

enum session_file {
    SESSION_SETTINGS,
    SESSION_OUTPUT,
    SESSION_LOG,
    SESSION_LIBRARY,
    SESSION_FILES,
};

struct session {
    struct jvm jvm;
    const struct profile_request *request;
    uint64_t seconds;             /* after which the JVM ends it by itself */
    char name[SESSION_NAME_SIZE]; /* unique */
    /* What it may put in the JVM's /tmp. Each is removed as soon as the recording has begun. */
    char files[SESSION_FILES][SESSION_NAME_SIZE];
    struct jfr_sink sink;
    struct attach_reply reply;
    int data;                      /* the file that the JVM is writing, or -1 */
    char repository[PATH_MAX];     /* the JDK recorder's folder */
    uint64_t last_chunk;           /* the start, in ticks, of the newest chunk there that is done with */
    struct profile *heap_at_start; /* by class */
};

/* What takes the stacks inside the JVM. Errors are clauses about "it". */
struct engine {
    const char *method;
    const char *notes[JFR_MEASURES]; /* what each leaves out, or NULL */
    bool (*start)(struct session *session, struct error *error);
    /* Is called twice a second. False if the recording must end now. */
    bool (*poll)(struct session *session, struct error *error);
    /* Stops it, unless the JVM has exited, and fills the sink. */
    bool (*finish)(struct session *session, struct error *error);
    /* Stops it if it runs, and never another. It needs nothing that `start` has set. */
    void (*cancel)(struct session *session);
};

extern const struct engine FLIGHT_RECORDER_ENGINE;
extern const struct engine ASYNC_PROFILER_ENGINE;

#endif
