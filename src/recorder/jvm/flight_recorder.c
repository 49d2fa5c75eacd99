/* The JDK's own recorder. Its chunks are read where it keeps them, and not from a dump. So no file of ours outlasts the
 * start, a long recording takes little room, and one survives the JVM's exit. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "proc/procfs/rooted_file.h"
#include "recorder/jvm/heap.h"
#include "recorder/jvm/jfr/chunk.h"
#include "recorder/jvm/session.h"
#include "talkmap/time.h"

#define MAX_LISTED_CHUNKS 4096
#define WITH_STACKS "<setting name='stackTrace'>true</setting>"
#define LONG_WAITS WITH_STACKS "<setting name='threshold'>1 ms</setting>"

static void enable(int file, const char *event, const char *settings)
{
    dprintf(file, "<event name='jdk.%s'><setting name='enabled'>true</setting>%s</event>\n", event, settings);
}

static bool write_settings(struct session *session, struct error *error)
{
    struct profile *const *wanted = session->sink.profiles;
    int file = attach_create_file(&session->jvm, session->files[SESSION_SETTINGS], error);
    uint64_t shortest_ms = session->jvm.settings.version < 17 ? 10 : 1;
    uint64_t period_ms = MAX(session->sink.period_ns / MILLISECOND_NS, shortest_ms);
    char period[64];

    if (file < 0)
        return false;
    session->sink.period_ns = period_ms * MILLISECOND_NS;
    snprintf(period, sizeof period, "<setting name='period'>%" PRIu64 " ms</setting>", period_ms);
    dprintf(file, "<?xml version='1.0' encoding='UTF-8'?>\n<configuration version='2.0'>\n");
    if (wanted[JFR_CPU])
        enable(file, "ExecutionSample", period);
    if (wanted[JFR_ALLOC]) {
        enable(file, "ObjectAllocationInNewTLAB", WITH_STACKS);
        enable(file, "ObjectAllocationOutsideTLAB", WITH_STACKS);
    }
    if (wanted[JFR_LOCK]) {
        enable(file, "JavaMonitorEnter", LONG_WAITS);
        enable(file, "ThreadPark", LONG_WAITS);
    }
    if (wanted[JFR_SURVIVOR])
        enable(file, "OldObjectSample", WITH_STACKS "<setting name='cutoff'>0 ns</setting>");
    bool written = dprintf(file, "</configuration>\n") > 0 || error_set(error, "its /tmp can't be written to: %m");
    close(file);
    return written;
}

/* The default keeps only 64 frames. It can be changed only before the recorder's first use. */
static bool deepen_stacks(struct session *session, struct error *error)
{
    const struct jvm *jvm = &session->jvm;

    if (jvm_has_thread(jvm, "JFR Recorder Th"))
        return true;
    if (!attach_run(jvm, &session->reply, error, "JFR.configure"))
        return false;
    return !strstr(session->reply.text.data, "Stack depth: 64\n") ||
           attach_run(jvm, &session->reply, error, "JFR.configure stackdepth=%d", PROFILE_MAX_DEPTH);
}

static bool find_repository(struct session *session, struct error *error)
{
    static const char label[] = "Repository path: ";

    if (!attach_run(&session->jvm, &session->reply, error, "JFR.configure"))
        return false;
    const char *path = strstr(session->reply.text.data, label);
    if (!path)
        return error_set(error, "its flight recorder names no folder");
    path += strlen(label);
    snprintf(session->repository, sizeof session->repository, "%.*s", (int)strcspn(path, "\n"), path);
    return true;
}

/* Opens a located chunk. -1 if it has no header yet. */
static int open_chunk(int located, struct jfr_header *header)
{
    char head[JFR_HEADER_SIZE];
    struct stat status;
    int file = located_file_open(located, &status);

    if (file < 0)
        return -1;
    if (read(file, head, sizeof head) == sizeof head && jfr_header_read((struct slice){head, sizeof head}, header))
        return file;
    close(file);
    return -1;
}

static DIR *open_repository(const struct session *session)
{
    int located = rooted_path_locate(session->jvm.root, session->repository);
    int folder = located < 0 ? -1 : openat(located, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);

    if (located >= 0)
        close(located);
    if (folder >= 0 && !listing)
        close(folder);
    return listing;
}

/* Adds the chunks that have been finished since the last look, and holds on to the one being written, which the JVM
 * deletes when the recording ends. Those found at the first look are of the user's own recordings. */
static bool look(struct session *session, bool first, struct error *error)
{
    DIR *listing = open_repository(session);
    uint64_t done_with = session->last_chunk;
    bool holds_part = false;
    bool read_all = true;
    const struct dirent *entry;

    for (size_t count = 0; listing && count < MAX_LISTED_CHUNKS && (entry = readdir(listing)); count++) {
        /* Java 11 writes to NAME.part, beside an empty NAME.jfr. */
        bool is_part = strstr(entry->d_name, ".part");
        int located = is_part || strstr(entry->d_name, ".jfr")
                          ? openat(dirfd(listing), entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                          : -1;
        struct jfr_header header;
        if (located < 0)
            continue;
        int file = open_chunk(located, &header);
        if (file >= 0 && header.finished) {
            if (!first && read_all && header.start_ticks > done_with)
                read_all = jfr_add_file(&session->sink, file, error);
            session->last_chunk = MAX(session->last_chunk, header.start_ticks);
        } else if (!holds_part && (is_part || first || session->jvm.settings.version >= 14)) {
            int held = session->data;
            session->data = located;
            located = held;
            holds_part = is_part;
        }
        if (file >= 0)
            close(file);
        if (located >= 0)
            close(located);
    }
    if (listing)
        closedir(listing);
    return read_all;
}

/* It makes the JVM collect all its garbage first. */
static struct profile *count_classes(struct session *session, struct error *error)
{
    if (!attach_run(&session->jvm, &session->reply, error, "GC.class_histogram"))
        return NULL;
    struct profile *classes = heap_read_classes(session->reply.text.data);
    if (!classes)
        attach_explain("it did not count its heap", session->reply.text, error);
    return classes;
}

static bool start(struct session *session, struct error *error)
{
    if (!deepen_stacks(session, error) || !write_settings(session, error))
        return false;
    /* A recording with a duration must have a destination, or the JVM makes one up. */
    if (!attach_run(&session->jvm, &session->reply, error,
                    "JFR.start name=%s settings=/tmp/%s duration=%" PRIu64 "s disk=true maxsize=64M filename=/dev/null",
                    session->name, session->files[SESSION_SETTINGS], session->seconds))
        return false;
    if (!strstr(session->reply.text.data, "Started recording"))
        return attach_explain("its flight recorder did not start", session->reply.text, error);
    if (!find_repository(session, error) || !look(session, true, error))
        return false;
    if (session->data < 0)
        return error_set(error, "its flight recorder's folder can't be read");
    return !session->sink.profiles[JFR_SURVIVOR] || (session->heap_at_start = count_classes(session, error));
}

static bool poll_chunks(struct session *session, struct error *error)
{
    return look(session, false, error);
}

static void cancel(struct session *session)
{
    struct error ignored;

    attach_run(&session->jvm, &session->reply, &ignored, "JFR.stop name=%s", session->name);
}

static bool add_last_chunk(struct session *session, struct error *error)
{
    struct jfr_header header;
    int file = open_chunk(session->data, &header);

    if (file < 0)
        return error_set(error, "it ended or hung before its flight recorder had written the samples");
    bool added = header.start_ticks <= session->last_chunk || jfr_add_file(&session->sink, file, error);
    close(file);
    return added;
}

static bool weigh_survivors(struct session *session, const struct profile *classes, struct error *error)
{
    struct jfr_sink *sink = &session->sink;
    struct profile *heap = profile_create(PROFILE_HEAP);
    const struct profile_stack owner = {.pid = sink->pid, .process = sink->process};

    if (!heap || !heap_attribute(heap, &owner, session->heap_at_start, classes, sink->profiles[JFR_SURVIVOR])) {
        profile_destroy(heap);
        return error_set(error, "out of memory");
    }
    profile_destroy(sink->profiles[JFR_SURVIVOR]);
    sink->profiles[JFR_SURVIVOR] = heap;
    return true;
}

static bool finish(struct session *session, struct error *error)
{
    struct profile *classes = session->heap_at_start ? count_classes(session, error) : NULL;
    bool done = (classes || !session->heap_at_start) && look(session, false, error);

    cancel(session);
    done = done && add_last_chunk(session, error) && (!classes || weigh_survivors(session, classes, error));
    profile_destroy(classes);
    return done;
}

static const char CPU_NOTE[] =
    "Only threads that run Java code are sampled; --async-profiler adds native code and garbage collection.";
static const char HEAP_NOTE[] =
    "These are the live bytes of the Java heap, by class. What a class grew during the run is "
    "shared among the stacks of its sampled objects, and the rest has no stack.";

const struct engine FLIGHT_RECORDER_ENGINE = {
    .method = "the JDK's flight recorder",
    .notes = {[JFR_CPU] = CPU_NOTE, [JFR_LOCK] = "Waits of less than 1 ms are left out.", [JFR_SURVIVOR] = HEAP_NOTE},
    .start = start,
    .poll = poll_chunks,
    .finish = finish,
    .cancel = cancel,
};
