#ifndef TALKMAP_PROC_IDENTITY_LAUNCHER_H
#define TALKMAP_PROC_IDENTITY_LAUNCHER_H

#include "naming/naming.h"
#include "proc/identity/process.h"

enum launched {
    LAUNCHED_NOTHING, /* it is no launcher */
    LAUNCHED_NAMED,
    LAUNCHED_COMMON, /* what it runs has a name like `main:app`, or none */
};

/* Finds the application that a program such as gunicorn runs. `name` is the process's. */
enum launched launcher_find_application(const struct process_facts *facts, const char *name,
                                        char service[SERVICE_SIZE]);

/* True for a worker whose title says nothing, so that only its parent's does. */
bool launcher_is_parents(const struct process_facts *facts);

#endif
