#ifndef TALKMAP_RECORDER_GO_TAKE_H
#define TALKMAP_RECORDER_GO_TAKE_H

#include "profile/profile.h"
#include "recorder/go/endpoint.h"

/* Takes one kind of profile from one process's endpoint. */
struct take {
    struct endpoint endpoint;
    enum profile_kind kind;
    uint32_t pid;
    const char *process; /* its name */
    int exited;          /* a pidfd */
    bool sets_block_rate;
    struct profile *before; /* the totals at the start, where Go only keeps totals. The caller destroys it */
    uint64_t begun_ns;      /* on CLOCK_MONOTONIC */
};

bool take_has_kind(enum profile_kind kind);
bool take_is_snapshot(enum profile_kind kind);

bool take_begin(struct take *take, struct error *error);
/* Ends early once `stop`, a descriptor or -1, is readable. */
struct profile *take_finish(struct take *take, uint64_t duration_ns, int stop, struct error *error);

#endif
