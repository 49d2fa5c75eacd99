#ifndef TALKMAP_RECORDER_JVM_JVM_H
#define TALKMAP_RECORDER_JVM_JVM_H

#include <limits.h>

#include "proc/procfs/stat.h"
#include "recorder/jvm/vm_structs.h"

/* A running HotSpot JVM that accepts being attached to. Nothing here signals it or writes to it. */
struct jvm {
    uint32_t pid;
    int pidfd;
    int root;
    int tmp; /* its /tmp, where it looks for a request to listen and puts its socket */
    struct process_status status;
    struct vm_settings settings;
    char async_profiler[PATH_MAX]; /* the path by which it has loaded one; empty if it has none */
};

/* Whether it has loaded libjvm.so, which doesn't yet mean that it runs a JVM. */
bool jvm_is_mapped(uint32_t pid);

/* The error is a clause about "it". Only an open one is closed. */
bool jvm_open(struct jvm *jvm, uint32_t pid, struct error *error);
void jvm_close(struct jvm *jvm);

bool jvm_has_exited(const struct jvm *jvm);
/* `name` is cut to 15 bytes, as the kernel has it. */
bool jvm_has_thread(const struct jvm *jvm, const char *name);
/* Whether it would now take SIGQUIT as a request to listen. Any other process would die of it. */
bool jvm_handles_quit(const struct jvm *jvm, struct error *error);

#endif
