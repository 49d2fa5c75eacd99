#ifndef TALKMAP_PROC_IDENTITY_FILES_H
#define TALKMAP_PROC_IDENTITY_FILES_H

#include <limits.h>
#include <sys/utsname.h>

#include "base/macros.h"
#include "proc/identity/process.h"

/* Room for what /proc says of one process. A class path can take tens of KiB before Java's main class. */
struct process_files {
    char arguments[128 * KIB];
    char environment[64 * KIB];
    char cgroups[8 * KIB];
    char command[64];
    char executable[PATH_MAX];
    char folder[PATH_MAX];
    struct utsname host;
};

/* Each result points into `files`, and is empty where /proc refuses or the process is gone. */
struct slice process_files_arguments(struct process_files *files, uint32_t pid);
struct slice process_files_cgroup(struct process_files *files, uint32_t pid);
/* False if the process is gone. The hostname is read for containers only. */
bool process_files_facts(struct process_files *files, uint32_t pid, struct process_facts *facts);

#endif
