#ifndef TALKMAP_PRIVILEGE_HELPER_H
#define TALKMAP_PRIVILEGE_HELPER_H

#include <linux/limits.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "privilege/errands.h"

/* A child process that keeps the capabilities which talkmap gives up, and runs errands for it. It parses no captured
 * byte, and trusts no request. Each errand is one message of a fixed size, with a socket for its answer. */

enum errand_kind {
    ERRAND_OPEN_INPUT,
    ERRAND_SEAL_OUTPUT,
    ERRAND_REMOVE_OUTPUT,
    ERRAND_OPEN_SOCKET,
    ERRAND_LIST_ADDRESSES,
    ERRAND_UNAME,
    ERRAND_OPEN_IN_PROC,
    ERRAND_OPEN_EVENT,
    ERRAND_OPEN_UPROBE,
    ERRAND_CREATE_JVM_FILE,
    ERRAND_REMOVE_JVM_FILE,
    ERRAND_CONNECT_TO_JVM,
    ERRAND_SEND_QUIT,
    ERRAND_KIND_COUNT,
};

struct errand {
    uint32_t kind;
    struct errand_user user; /* for a JVM */
    int32_t numbers[2];      /* the call's plain arguments */
    struct perf_event_attr event;
    char name[PATH_MAX];
};

struct errand_answer {
    int32_t cause; /* an errno, or 0 */
    struct utsname host;
    struct errand_addresses addresses;
};

/* What a helper may do. It is fixed before the helper starts. */
struct helper_brief {
    unsigned work; /* of enum work */
    const char *const *inputs;
    size_t input_count;
    const char *output;
    const char *keylog;
};

/* Call it before starting any thread. The helper ends once no process holds `helper_descriptor`. */
bool helper_start(const struct helper_brief *brief, uint64_t capabilities, struct error *error);
/* -1 if there is no helper. */
int helper_descriptor(void);

/* For any thread, and for a forked child. `given` is a descriptor or -1, and so is the result, which the errand made.
 */
int helper_ask(const struct errand *errand, int given, struct errand_answer *answer);

/* In duties.c. The same on the calling thread, which an errand may leave in another namespace or as another user. */
int duty_perform(const struct errand *errand, int given, struct errand_answer *answer);
bool duty_changes_thread(const struct errand *errand);
bool duty_is_allowed(const struct helper_brief *brief, const struct errand *errand, int given);

#endif
