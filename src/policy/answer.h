#ifndef TALKMAP_POLICY_ANSWER_H
#define TALKMAP_POLICY_ANSWER_H

#include "base/error.h"

/* How a request about a task or a policy went, as the status that the API gives it. All but ANSWER_DONE come with an
 * error for the client. */
enum answer {
    ANSWER_DONE = 200,
    ANSWER_REFUSED = 400,  /* the request is wrong */
    ANSWER_UNKNOWN = 404,  /* there is no such task, profile or policy */
    ANSWER_CONFLICT = 409, /* there are too many, or a profile is yet to come */
    ANSWER_FAILED = 503,   /* no memory, the history can't be read or written, or the daemon is stopping */
};

/* As `error_set`, for a function that returns an answer. */
#define error_answer(answer, ...) (error_set(__VA_ARGS__), (answer))

#endif
