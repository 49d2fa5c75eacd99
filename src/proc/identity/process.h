#ifndef TALKMAP_PROC_IDENTITY_PROCESS_H
#define TALKMAP_PROC_IDENTITY_PROCESS_H

#include "talkmap/process.h"
#include "talkmap/slice.h"

/* What the kernel knows of a process, whether it came from /proc or from a probe. Any slice may be empty or cut. */
struct process_facts {
    uint32_t pid;
    uint32_t uid;
    struct slice arguments;  /* argv, each ended by a NUL; a program may have rewritten it as a title */
    struct slice executable; /* the last part of the executable's path */
    struct slice command;    /* the main thread's comm */
    struct slice folder;     /* the last part of the working directory's path */
    struct slice cgroup;     /* the cgroup v2 path, such as `/system.slice/nginx.service`; may lack its first parts */
    struct slice hostname;   /* of its UTS namespace */
};

/* Names processes. It remembers user names, up to a cap. */
struct process_namer;

/* NULL if memory ran out. */
struct process_namer *process_namer_create(void);
/* Processes outlive their namer. Accepts NULL. */
void process_namer_destroy(struct process_namer *namer);

/* Both give one reference, or NULL if memory ran out. `process_read` asks /proc, and gives NULL if it is gone. */
struct process *process_create(struct process_namer *namer, const struct process_facts *facts);
struct process *process_read(struct process_namer *namer, uint32_t pid);

#endif
