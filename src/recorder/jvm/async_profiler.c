/* The user's async-profiler. A JVM has room for one recording of it, and keeps the library once it is loaded. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "proc/procfs/procfs.h"
#include "proc/procfs/rooted_file.h"
#include "recorder/jvm/session.h"

#define MAX_OUTPUT_BYTES (512 * MIB)
#define OPTIONS_SIZE 512

/* The first of the request's kinds that needs the one CPU timer. */
static const char *timer_option(const struct profile_request *request)
{
    for (size_t index = 0; index < request->kind_count; index++) {
        if (request->kinds[index] == PROFILE_ON_CPU)
            return ",event=cpu";
        if (request->kinds[index] == PROFILE_CTIMER)
            return ",event=ctimer";
        if (request->kinds[index] == PROFILE_ITIMER)
            return ",event=itimer";
    }
    return "";
}

static void write_options(const struct session *session, char options[OPTIONS_SIZE])
{
    const struct jfr_sink *sink = &session->sink;
    char wall[32] = "";

    if (sink->profiles[JFR_WALL])
        snprintf(wall, sizeof wall, ",wall=%" PRIu64, sink->period_ns);
    snprintf(options, OPTIONS_SIZE,
             "start,jfr,file=/tmp/%s,log=/tmp/%s,loglevel=error,chunksize=16m,timeout=%" PRIu64 "s,interval=%" PRIu64
             "%s%s%s%s",
             session->files[SESSION_OUTPUT], session->files[SESSION_LOG], session->seconds, sink->period_ns,
             timer_option(session->request), wall, sink->profiles[JFR_ALLOC] ? ",alloc" : "",
             sink->profiles[JFR_LOCK] ? ",lock" : "");
}

/* The JVM may be in a container, or lack the right to read the user's file. */
static bool copy_library(const struct session *session, struct error *error)
{
    int from = open(session->request->async_profiler, O_RDONLY | O_CLOEXEC);
    ssize_t length = -1;

    if (from < 0)
        return error_set(error, "%s can't be read: %m", session->request->async_profiler);
    int to = attach_create_file(&session->jvm, session->files[SESSION_LIBRARY], error);
    if (to >= 0) {
        while ((length = sendfile(to, from, NULL, 16 * MIB)) > 0)
            continue;
        if (length)
            error_set(error, "async-profiler can't be copied to its /tmp: %m");
        close(to);
    }
    close(from);
    return !length;
}

/* A second copy would fight the first for its signals. The loader knows a library by its path, even a deleted one's. */
static bool call(struct session *session, const char *options, struct error *error)
{
    char copy[SESSION_NAME_SIZE + sizeof "/tmp/"];
    const char *loaded = session->jvm.async_profiler;

    snprintf(copy, sizeof copy, "/tmp/%s", session->files[SESSION_LIBRARY]);
    return attach_load(&session->jvm, *loaded ? loaded : copy, options, &session->reply, error);
}

static bool explain_failure(const struct session *session, int log, struct error *error)
{
    char text[256];
    ssize_t length = read(log, text, sizeof text);
    struct slice reason = length > 0 ? (struct slice){text, (size_t)length} : session->reply.text;
    const char *loader = length > 0 ? NULL : strstr(reason.data, "not loaded.\n");

    /* The loader's own words are on the second line. */
    if (loader)
        reason = slice_of(strchr(loader, '\n') + 1);
    return attach_explain("async-profiler did not start", reason, error);
}

static bool start(struct session *session, struct error *error)
{
    char options[OPTIONS_SIZE];

    if (!*session->jvm.async_profiler && !copy_library(session, error))
        return false;
    session->data = attach_create_file(&session->jvm, session->files[SESSION_OUTPUT], error);
    int log = session->data < 0 ? -1 : attach_create_file(&session->jvm, session->files[SESSION_LOG], error);
    if (log < 0)
        return false;
    write_options(session, options);
    bool started = call(session, options, error) && strstr(session->reply.text.data, "return code: 0\n");
    if (!started && session->reply.text.length)
        explain_failure(session, log, error);
    close(log);
    return started;
}

static bool check_size(struct session *session, struct error *error)
{
    struct stat status;

    return fstat(session->data, &status) || (uint64_t)status.st_size < MAX_OUTPUT_BYTES ||
           error_set(error, "async-profiler's output has reached %zu MiB", MAX_OUTPUT_BYTES / MIB);
}

/* Whether the recording that runs is ours, and not one that the user has started. */
static bool writes_our_output(const struct session *session)
{
    struct procfs_listing descriptors = procfs_listing_open(session->jvm.pid, "fd");
    bool found = false;
    char target[PATH_MAX];

    while (!found && procfs_listing_next(&descriptors)) {
        ssize_t length = readlinkat(dirfd(descriptors.folder), descriptors.name, target, sizeof target - 1);
        target[MAX(length, 0)] = '\0';
        found = strstr(target, session->files[SESSION_OUTPUT]);
    }
    procfs_listing_close(&descriptors);
    return found;
}

static void cancel(struct session *session)
{
    struct error ignored;

    /* The JVM takes requests in turn, so this waits for a start that is still under way. */
    attach_run(&session->jvm, &session->reply, &ignored, "VM.uptime");
    if (writes_our_output(session))
        call(session, "stop,log=/dev/null", &ignored);
}

static bool finish(struct session *session, struct error *error)
{
    cancel(session);
    return jfr_add_file(&session->sink, session->data, error);
}

const struct engine ASYNC_PROFILER_ENGINE = {"async-profiler", {0}, start, check_size, finish, cancel};
