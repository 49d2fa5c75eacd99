#ifndef TALKMAP_PROC_IDENTITY_PROCESS_H
#define TALKMAP_PROC_IDENTITY_PROCESS_H

#include "talkmap/process.h"
#include "talkmap/slice.h"

/* What the kernel knows of a process, whether it came from /proc or from a probe. Any slice may be empty or cut. */
struct process_facts {
    uint32_t pid;
    uint32_t uid;
    struct slice arguments;       /* argv, each ended by a NUL; a program may have rewritten it as a title */
    struct slice executable_path; /* these two may lack their first parts */
    struct slice folder_path;     /* the working directory */
    struct slice command;         /* the main thread's comm */
    struct slice cgroup;       /* the cgroup v2 path, such as `/system.slice/nginx.service`; may lack its first parts */
    struct slice hostname;     /* of its UTS namespace */
    struct slice service_name; /* OTEL_SERVICE_NAME */
    struct slice resource_attributes; /* OTEL_RESOURCE_ATTRIBUTES */
};

/* Borrows the value of `NAME=value` if it is one of those two variables. */
void process_facts_take_variable(struct process_facts *facts, struct slice variable);

/* Names processes. It remembers user names, up to a cap. */
struct process_namer;

/* NULL if memory ran out. */
struct process_namer *process_namer_create(void);
/* Processes outlive their namer. Accepts NULL. */
void process_namer_destroy(struct process_namer *namer);

/* Both give one reference, or NULL if memory ran out. `process_read` asks /proc, and gives NULL if it is gone. */
struct process *process_create(struct process_namer *namer, const struct process_facts *given);
struct process *process_read(struct process_namer *namer, uint32_t pid);
/* The same for a child that has run no program of its own. */
struct process *process_create_forked(const struct process *parent, uint32_t pid);

/* Gives it the service that the naming now in force would. For the thread that made it; accepts NULL. */
void process_rename(struct process *process);

#endif
