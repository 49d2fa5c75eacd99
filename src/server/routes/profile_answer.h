#ifndef TALKMAP_SERVER_ROUTES_PROFILE_ANSWER_H
#define TALKMAP_SERVER_ROUTES_PROFILE_ANSWER_H

#include "output/profile/format.h"
#include "server/http/request.h"

/* What the routes that give a profile share. A function that returns false has failed the request. */
struct profile_answer {
    const struct profile_format *format;
    enum profile_unit by;
    uint32_t pid;            /* 0 for all */
    enum profile_kind event; /* PROFILE_KINDS if none was named */

    struct profile *profile; /* the handler fills these in, and the answer owns them */
    struct profile *base;    /* NULL unless it compares */
};

/* Leaves `*pid` as it is if the request has none. */
bool profile_answer_read_pid(struct request *request, uint32_t *pid);

/* Reads `format`, `by`, `pid` and `event`. Whatever the result, the caller ends with `profile_answer_release`. */
bool profile_answer_begin(struct profile_answer *answer, struct request *request, bool comparing);
bool profile_answer_write(struct profile_answer *answer, struct request *request);
void profile_answer_release(struct profile_answer *answer);

#endif
