#ifndef TALKMAP_RECORDER_JVM_VM_STRUCTS_H
#define TALKMAP_RECORDER_JVM_VM_STRUCTS_H

#include "base/error.h"
#include "proc/procfs/maps.h"

/* What a HotSpot JVM holds in its own memory, found through the tables that it exports for debuggers. Its command line
 * would not do: options also come from files, from the environment, and from a program that embeds it. */
struct vm_settings {
    uint32_t version;     /* 17 for Java 17 */
    bool attach_disabled; /* -XX:+DisableAttachMechanism */
    bool reduced_signals; /* -Xrs */
};

/* `library` is the code of libjvm.so. */
bool vm_settings_read(uint32_t pid, const struct code_mapping *library, struct vm_settings *settings,
                      struct error *error);

#endif
