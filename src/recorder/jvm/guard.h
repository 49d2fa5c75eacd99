#ifndef TALKMAP_RECORDER_JVM_GUARD_H
#define TALKMAP_RECORDER_JVM_GUARD_H

#include "recorder/jvm/jvm.h"

/* A child process that waits for talkmap to die, as by kill -9, and then calls `clean_up`. That sees memory as it is
 * now, and no descriptors but the JVM's. Gives the child's pid, or -1. */
pid_t guard_start(const struct jvm *jvm, void (*clean_up)(void *argument), void *argument, struct error *error);
void guard_dismiss(pid_t guard);

#endif
