#include "recorder/jvm/jvm.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "proc/procfs/procfs.h"
#include "proc/procfs/rooted_file.h"

struct libraries {
    struct code_mapping jvm;
    char jvm_path[PATH_MAX];
    char async_profiler[PATH_MAX];
};

static void take_mapping(void *taker, const struct code_mapping *mapping)
{
    struct libraries *found = taker;
    const char *name = strrchr(mapping->path, '/');

    if (name && !found->jvm.path && slice_starts_with(slice_of(name), SLICE("/libjvm.so"))) {
        snprintf(found->jvm_path, sizeof found->jvm_path, "%s", mapping->path);
        found->jvm = *mapping;
        found->jvm.path = found->jvm_path;
    } else if (name && strstr(name, "libasyncProfiler")) {
        const char *deleted = strstr(name, " (deleted)");
        int length = deleted ? (int)(deleted - mapping->path) : PATH_MAX - 1;
        snprintf(found->async_profiler, sizeof found->async_profiler, "%.*s", length, mapping->path);
    }
}

bool jvm_is_mapped(uint32_t pid)
{
    struct libraries found = {0};

    return maps_read(pid, take_mapping, &found) && found.jvm.path;
}

bool jvm_has_exited(const struct jvm *jvm)
{
    return descriptor_is_readable(jvm->pidfd);
}

bool jvm_has_thread(const struct jvm *jvm, const char *name)
{
    struct procfs_listing threads = procfs_listing_open(jvm->pid, "task");
    bool found = false;
    char text[32];

    while (!found && procfs_listing_next(&threads)) {
        struct slice comm = procfs_read_thread(jvm->pid, threads.number, "comm", text, sizeof text);
        found = comm.length && slice_equals(slice_head(comm, comm.length - 1), slice_of(name));
    }
    procfs_listing_close(&threads);
    return found;
}

bool jvm_handles_quit(const struct jvm *jvm, struct error *error)
{
    struct process_status status;

    if (jvm->settings.reduced_signals)
        return error_set(error, "it runs with -Xrs, and its attach socket is gone");
    if (!jvm_has_thread(jvm, "Signal Dispatch") || !process_status_read(jvm->pid, &status) ||
        !(status.caught_signals & UINT64_C(1) << (SIGQUIT - 1)))
        return error_set(error, "it does not handle SIGQUIT, by which a JVM is asked to listen");
    return true;
}

static bool inspect(struct jvm *jvm, struct error *error)
{
    struct libraries found = {0};
    struct process_stat stat;

    if (jvm->pidfd < 0 || !process_stat_read(jvm->pid, &stat) || !process_status_read(jvm->pid, &jvm->status) ||
        !maps_read(jvm->pid, take_mapping, &found) || !found.jvm.path)
        return error_set(error, "it is not a running JVM");
    if (geteuid() && (geteuid() != jvm->status.file_uid || getegid() != jvm->status.file_gid))
        return error_set(error, "a JVM answers only root, or its own user and group");
    if (stat.state == 'T' || stat.state == 't')
        return error_set(error, "it is stopped");
    /* A JVM starts this thread once its options are final and its signals are set up. */
    if (!jvm_has_thread(jvm, "Service Thread"))
        return error_set(error,
                         "it has loaded libjvm.so, but no HotSpot JVM of Java 11 or later has finished starting");
    if (!vm_settings_read(jvm->pid, &found.jvm, &jvm->settings, error))
        return false;
    if (jvm->settings.attach_disabled)
        return error_set(error, "it runs with -XX:+DisableAttachMechanism");
    memcpy(jvm->async_profiler, found.async_profiler, sizeof jvm->async_profiler);
    jvm->root = procfs_open(jvm->pid, "root", O_PATH | O_DIRECTORY);
    jvm->tmp = jvm->root < 0 ? -1 : rooted_path_locate(jvm->root, "/tmp");
    if (jvm->tmp < 0)
        return error_set(error, "its /tmp can't be reached");
    /* While the pidfd's process lives, the pid is no other's, so all of the above was read from it. */
    return !jvm_has_exited(jvm) || error_set(error, "it has exited");
}

bool jvm_open(struct jvm *jvm, uint32_t pid, struct error *error)
{
    *jvm = (struct jvm){.pid = pid, .pidfd = (int)syscall(SYS_pidfd_open, pid, 0), .root = -1, .tmp = -1};
    if (inspect(jvm, error))
        return true;
    jvm_close(jvm);
    return false;
}

void jvm_close(struct jvm *jvm)
{
    const int descriptors[] = {jvm->pidfd, jvm->root, jvm->tmp};

    for (size_t index = 0; index < sizeof descriptors / sizeof *descriptors; index++) {
        if (descriptors[index] >= 0)
            close(descriptors[index]);
    }
}
