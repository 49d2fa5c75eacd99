#include "recorder/jvm/java.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "recorder/common/group.h"
#include "recorder/jvm/guard.h"
#include "recorder/jvm/session.h"

#define MAX_PROCESSES 16
#define LONGEST_NS (24 * (3600 * SECOND_NS))
#define POLL_NS (500 * MILLISECOND_NS)

static const struct {
    bool known;
    enum jfr_measure measure;
    bool needs_library;
} KINDS[PROFILE_KINDS] = {
    [PROFILE_ON_CPU] = {true, JFR_CPU, false},    [PROFILE_WALL] = {true, JFR_WALL, true},
    [PROFILE_HEAP] = {true, JFR_SURVIVOR, false}, [PROFILE_ALLOC] = {true, JFR_ALLOC, false},
    [PROFILE_LOCK] = {true, JFR_LOCK, false},     [PROFILE_ITIMER] = {true, JFR_CPU, true},
    [PROFILE_CTIMER] = {true, JFR_CPU, true},
};

struct work {
    struct session session;
    const struct engine *engine; /* NULL until the JVM is open */
    pid_t guard;
    bool may_be_running;
    uint64_t begun_ns; /* on CLOCK_MONOTONIC */
};

static bool blame(uint32_t pid, struct error *error)
{
    return error_set(error, "can't profile the JVM of pid %u: %s", pid, error->text);
}

static enum aptitude judge(const struct profile_request *request, uint32_t pid, enum profile_kind kind,
                           struct error *why)
{
    struct jvm jvm;

    if (!KINDS[kind].known || request->url)
        return APTITUDE_NONE;
    if (!jvm_is_mapped(pid)) {
        if (request->only)
            error_set(why, "pid %u is not a Java program", pid);
    } else if (!request->may_attach) {
        error_set(why, "Java's methods are named only if talkmap may attach to the JVM; add --attach-jvm to `serve`");
    } else if (kind == PROFILE_HEAP && request->is_routine) {
        error_set(why, "counting a JVM's live objects pauses it, so only a task or `talkmap profile` does that");
    } else if (KINDS[kind].needs_library && !request->async_profiler) {
        error_set(why, "Java's event %s needs async-profiler; give its libasyncProfiler.so with --async-profiler PATH",
                  profile_kind_name(kind));
    } else if (jvm_open(&jvm, pid, why) || blame(pid, why)) {
        jvm_close(&jvm);
        return APTITUDE_BEST;
    }
    return APTITUDE_NONE;
}

static void name_files(struct session *session)
{
    static const char *const ENDS[SESSION_FILES] = {[SESSION_SETTINGS] = ".jfc",
                                                    [SESSION_OUTPUT] = ".jfr",
                                                    [SESSION_LOG] = ".log",
                                                    [SESSION_LIBRARY] = "-libasyncProfiler.so"};
    uint64_t random = clock_read_ns(CLOCK_REALTIME);

    random += (uint64_t)getrandom(&random, sizeof random, 0);
    snprintf(session->name, sizeof session->name, "talkmap-%016" PRIx64, random);
    for (size_t index = 0; index < SESSION_FILES; index++)
        snprintf(session->files[index], sizeof session->files[index], "%.32s%s", session->name, ENDS[index]);
}

static void remove_files(const struct session *session)
{
    for (size_t index = 0; index < SESSION_FILES; index++)
        attach_remove_file(&session->jvm, session->files[index]);
}

static void clean_up_after_death(void *argument)
{
    struct work *work = argument;

    attach_abandon(&work->session.jvm);
    work->engine->cancel(&work->session);
    remove_files(&work->session);
}

static bool prepare(struct member *member, struct session *session)
{
    const struct profile_request *request = &member->group->request;

    session->request = request;
    session->data = -1;
    session->seconds = MIN(request->duration_ns, LONGEST_NS) / SECOND_NS + SESSION_GRACE_SECONDS;
    session->sink = (struct jfr_sink){
        .pid = member->pid,
        .process = slice_of(member->name),
        .period_ns = SECOND_NS / (request->frequency ? request->frequency : PROFILER_DEFAULT_FREQUENCY)};
    name_files(session);
    for (size_t index = 0; index < request->kind_count; index++) {
        struct profile **profile = &session->sink.profiles[KINDS[request->kinds[index]].measure];
        if (!*profile && !(*profile = profile_create(request->kinds[index])))
            return error_set(&member->failure, "out of memory");
    }
    return true;
}

static bool begin(struct member *member)
{
    struct work *work = member->work;
    struct session *session = &work->session;
    struct error *error = &member->failure;

    if (!prepare(member, session) || !jvm_open(&session->jvm, member->pid, error))
        return blame(member->pid, error);
    work->engine = session->request->async_profiler && !session->sink.profiles[JFR_SURVIVOR] ? &ASYNC_PROFILER_ENGINE
                                                                                             : &FLIGHT_RECORDER_ENGINE;
    work->guard = guard_start(&session->jvm, clean_up_after_death, work, error);
    work->may_be_running = work->guard > 0 && attach_begin(&session->jvm, error);
    bool started = work->may_be_running && work->engine->start(session, error);
    remove_files(session);
    work->begun_ns = clock_read_ns(CLOCK_MONOTONIC);
    return started || blame(member->pid, error);
}

/* Leaves `early` empty unless the engine ends it. */
static void await_end(struct work *work, int stop, struct error *early)
{
    struct pollfd ends[] = {{.fd = stop, .events = POLLIN}, {.fd = work->session.jvm.pidfd, .events = POLLIN}};
    uint64_t end_ns = work->begun_ns + MIN(work->session.request->duration_ns, LONGEST_NS);

    for (uint64_t left_ns; (left_ns = time_between(clock_read_ns(CLOCK_MONOTONIC), end_ns));) {
        if (poll(ends, ARRAY_LENGTH(ends), (int)(MIN(left_ns, POLL_NS) / MILLISECOND_NS) + 1) > 0 ||
            !work->engine->poll(&work->session, early))
            return;
    }
}

/* Each kind gets a copy, since several may share the one CPU timer. */
static struct profile *copy_result(const struct work *work, enum profile_kind kind)
{
    const struct jfr_sink *sink = &work->session.sink;
    enum jfr_measure measure = KINDS[kind].measure;
    struct profile *profile = profile_create(kind);

    if (!profile)
        return NULL;
    profile_merge(profile, sink->profiles[measure], 0);
    struct profile_facts *facts = profile_facts(profile);
    snprintf(facts->method, sizeof facts->method, "%s", work->engine->method);
    facts->frequency = measure == JFR_CPU || measure == JFR_WALL ? (uint32_t)(SECOND_NS / sink->period_ns) : 0;
    if (strcmp(profile_event(sink->profiles[measure])->name, PROFILE_EVENTS[kind].name) != 0)
        profile_note(profile, SLICE("async-profiler runs one CPU timer at a time, so these are the samples of the "
                                    "task's first CPU event."));
    profile_note(profile, slice_of(work->engine->notes[measure] ? work->engine->notes[measure] : ""));
    return profile;
}

static bool finish(struct member *member)
{
    struct work *work = member->work;
    const struct profile_request *request = work->session.request;
    struct error early = {""};

    await_end(work, member->group->stop, &early);
    uint64_t end_ns = clock_read_ns(CLOCK_REALTIME);
    uint64_t start_ns = end_ns - (clock_read_ns(CLOCK_MONOTONIC) - work->begun_ns);
    work->may_be_running = false;
    if (!work->engine->finish(&work->session, &member->failure))
        return blame(member->pid, &member->failure);
    for (size_t index = 0; index < request->kind_count; index++) {
        struct profile *profile = member->profiles[index] = copy_result(work, request->kinds[index]);
        if (!profile)
            return error_set(&member->failure, "out of memory");
        profile_facts(profile)->start_ns = start_ns;
        profile_facts(profile)->end_ns = end_ns;
        if (*early.text)
            profile_note_cause(profile, "It ended early", &early);
    }
    return true;
}

static void clear(struct member *member)
{
    struct work *work = member->work;
    struct session *session = &work->session;

    if (work->may_be_running)
        work->engine->cancel(session);
    if (work->guard > 0)
        guard_dismiss(work->guard);
    if (work->engine)
        jvm_close(&session->jvm);
    if (session->data >= 0)
        close(session->data);
    for (size_t measure = 0; measure < JFR_MEASURES; measure++)
        profile_destroy(session->sink.profiles[measure]);
    profile_destroy(session->heap_at_start);
}

static void *open_recording(const struct profile_request *request, struct error *error)
{
    static const struct group_steps steps = {"Java", MAX_PROCESSES, sizeof(struct work), begin, finish, clear};

    return group_open(&steps, request, error);
}

const struct profiler JAVA_PROFILER = {
    .method = "a JVM's attach socket", .judge = judge, .open = open_recording, .run = group_run};
