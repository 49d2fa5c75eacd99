#ifndef TALKMAP_TASK_NETWORK_SCHEDULE_H
#define TALKMAP_TASK_NETWORK_SCHEDULE_H

#include "task/network/saver.h"

/* Which rules the capture thread samples by, and when. Other threads add tasks and replace the daemon's own
 * rules; the capture thread makes each change at a point of event time, between two steps. No thread holds the lock
 * while it waits for anything, and a call takes no lock. */
struct schedule;
struct schedule_slot;

#define SCHEDULE_NETWORK_SLOTS 16
#define SCHEDULE_TRACE_SLOTS 8
#define SCHEDULE_SLOTS (SCHEDULE_NETWORK_SLOTS + SCHEDULE_TRACE_SLOTS)

struct schedule_entry {
    struct task_scope scope;
    struct rules *rules;
    struct hunt *hunt;    /* NULL but for a TRACE task; it lasts until its slot is released */
    uint64_t start_ns;    /* 0: at once */
    uint64_t end_ns;      /* 0: after `duration_ns` */
    uint64_t duration_ns; /* 0: when it is stopped */
};

enum slot_state {
    SLOT_FREE,
    SLOT_WAITING,
    SLOT_RUNNING,
    SLOT_ENDED, /* the store has been given all its steps and samples */
};

struct slot_status {
    enum slot_state state;
    uint64_t began_ns; /* 0 if it never began */
    uint64_t ended_ns;
    bool was_scheduled; /* it was not to begin at once */
    bool out_of_memory; /* why it could not begin */
};

/* Takes over `rules`, the daemon's own, which may be NULL; also when it fails. */
struct schedule *schedule_create(const struct saver_options *options, struct rules *rules, struct error *error);
/* Accepts NULL. */
void schedule_destroy(struct schedule *schedule);

/* For any thread but the one that captures. */

/* Takes over the entry's rules and hunt. The caller must hold fewer than SCHEDULE_SLOTS slots. */
struct schedule_slot *schedule_add(struct schedule *schedule, const struct schedule_entry *entry);
/* Asks for the task's end, once capture has caught up with the present. */
void schedule_stop(struct schedule *schedule, struct schedule_slot *slot);
struct slot_status schedule_read(struct schedule *schedule, const struct schedule_slot *slot);
/* Waits until the slot has reached that state or a later one. False if capture is over first. */
bool schedule_await(struct schedule *schedule, const struct schedule_slot *slot, enum slot_state state);
/* Gives back a slot that has ended. */
void schedule_release(struct schedule *schedule, struct schedule_slot *slot);
/* Waits until a task has begun or ended since the last call. False once capture is over. For one thread. */
bool schedule_await_change(struct schedule *schedule);
/* Takes over the daemon's new rules, and waits until they are in use. For one thread. */
bool schedule_replace_rules(struct schedule *schedule, struct rules *rules, struct error *error);

/* For the capture thread. */

/* Readable while `schedule_has_requests`. */
int schedule_descriptor(const struct schedule *schedule);
bool schedule_has_requests(const struct schedule *schedule);
/* Gives a time to what other threads have asked for; "at once" means `present_ns`. The limits and the due time may
 * change. */
void schedule_take_requests(struct schedule *schedule, uint64_t present_ns);
struct message_limits schedule_message_limits(const struct schedule *schedule);
bool schedule_needs_links(const struct schedule *schedule);
/* When `schedule_advance` is next needed, or UINT64_MAX. */
uint64_t schedule_due(const struct schedule *schedule);
/* Begins and ends what is due. A step must have ended just before. */
void schedule_advance(struct schedule *schedule, uint64_t now_ns);
/* It takes the calls and the traces. */
struct saver *schedule_saver(struct schedule *schedule);
/* The NETWORK tasks that are running, until the next `schedule_advance`. */
const struct task_scope *schedule_running(const struct schedule *schedule, size_t *count);
/* Capture is over: every wait ends. Running tasks stay so. */
void schedule_close(struct schedule *schedule);

#endif
