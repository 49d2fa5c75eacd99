#ifndef TALKMAP_PROC_IDENTITY_NAME_H
#define TALKMAP_PROC_IDENTITY_NAME_H

#include "proc/identity/process.h"

#define NAME_SIZE 128

/* Writes what a person calls the process, cut to fit, and returns `name`. It depends on the facts alone and is
 * never empty. `script` gets the path that an interpreter was given, if any. */
char *name_process(const struct process_facts *facts, char name[NAME_SIZE], struct slice *script);

/* True for a worker that Python's multiprocessing started afresh: only its parent's arguments say what it runs. */
bool name_is_parents(const struct process_facts *facts);

#endif
