#ifndef TALKMAP_RECORDER_PERF_RECORDS_H
#define TALKMAP_RECORDER_PERF_RECORDS_H

#include <linux/perf_event.h>

#include "symbols/address_space.h"

/* What the recorder asks of a perf event, and the records that come back. Times are of CLOCK_MONOTONIC. */

enum record_type {
    RECORD_OTHER,
    RECORD_STACK,
    RECORD_BLOCKED,
    RECORD_PREEMPTED,
    RECORD_RESUMED,
    RECORD_MAPPING,
    RECORD_EXEC,
    RECORD_THREAD_START,
    RECORD_THREAD_END,
    RECORD_LOSS,
    RECORD_THROTTLE,
};

struct raw_stack {
    uint32_t tid;
    uint64_t time_ns;       /* 0 if it was read from /proc */
    const uint64_t *kernel; /* leaf first */
    size_t kernel_depth;
    struct slice kernel_names; /* in place of addresses: leaf first, each ended by a newline */
    bool has_user;
    bool user_hidden; /* it has a user part, which could not be read */
    struct stack_sample user;
};

/* It points into the bytes that it was decoded from. */
struct record {
    enum record_type type;
    uint32_t pid;
    uint32_t tid;
    uint64_t time_ns;
    bool timed;          /* a timer took the stack */
    uint64_t address;    /* of the page fault that took it */
    uint64_t page_bytes; /* of the page that is now mapped there */
    union {
        struct raw_stack stack;
        struct code_mapping mapping;
        const char *command; /* of an exec */
        uint64_t lost;       /* records */
    };
};

/* Sets the fields of `attributes` that decide the records' layout. */
void record_ask(struct perf_event_attr *attributes, uint32_t stack_bytes);
/* Asks for the records of mappings, execs and threads too. Only one of a thread's events should. */
void record_ask_changes(struct perf_event_attr *attributes);

/* Where in a record its time is. */
size_t record_time_offset(const struct perf_event_header *header);

/* The whole record follows `header`, aligned to 8 bytes. */
void record_decode(const struct perf_event_header *header, struct record *record);

#endif
