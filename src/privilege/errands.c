#include "privilege/errands.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/thread.h"
#include "privilege/helper.h"

struct outing {
    const struct errand *errand;
    int given;
    struct errand_answer *answer;
    int made;
};

static void *go_out(void *argument)
{
    struct outing *outing = argument;

    outing->made = duty_perform(outing->errand, outing->given, outing->answer);
    return NULL;
}

static int run_for_answer(const struct errand *errand, int given, struct errand_answer *answer)
{
    struct outing outing = {errand, given, answer, -1};
    bool has_helper = helper_descriptor() >= 0;
    pthread_t thread;

    *answer = (struct errand_answer){.cause = EPERM};
    if (!duty_changes_thread(errand))
        go_out(&outing);
    else if (!has_helper && thread_start(&thread, "errand's", go_out, &outing, &(struct error){""}))
        pthread_join(thread, NULL);
    if (has_helper && (answer->cause == EPERM || answer->cause == EACCES))
        outing.made = helper_ask(errand, given, answer);
    errno = answer->cause;
    return outing.made;
}

/* Leaves errno at 0 if it succeeds. `name` may be NULL. */
static int run(struct errand *errand, int given, const char *name)
{
    struct errand_answer answer;

    if (name && strlen(name) >= sizeof errand->name) {
        errno = ENAMETOOLONG;
        return -1;
    }
    if (name)
        memcpy(errand->name, name, strlen(name));
    return run_for_answer(errand, given, &answer);
}

static bool succeeds(struct errand *errand, int given, const char *name)
{
    run(errand, given, name);
    return !errno;
}

int errand_open_input(const char *path)
{
    return run(&(struct errand){.kind = ERRAND_OPEN_INPUT}, -1, path);
}

FILE *errand_read_input(const char *path)
{
    if (!strcmp(path, "-"))
        return stdin;
    struct pollfd input = {.fd = errand_open_input(path), .events = POLLIN};
    if (input.fd < 0)
        return NULL;
    TEMP_FAILURE_RETRY(poll(&input, 1, -1));
    FILE *stream = fcntl(input.fd, F_SETFL, 0) ? NULL : fdopen(input.fd, "rb");
    if (!stream)
        close(input.fd);
    return stream;
}

bool errand_seal_output(int output)
{
    return succeeds(&(struct errand){.kind = ERRAND_SEAL_OUTPUT}, output, NULL);
}

bool errand_remove_output(const char *path)
{
    return succeeds(&(struct errand){.kind = ERRAND_REMOVE_OUTPUT}, -1, path);
}

int errand_open_socket(int netns, int family, int protocol)
{
    struct errand errand = {.kind = ERRAND_OPEN_SOCKET, .numbers = {family, protocol}};
    struct errand_answer answer;

    return netns < 0 ? duty_perform(&errand, -1, &answer) : run_for_answer(&errand, netns, &answer);
}

bool errand_list_addresses(int netns, struct errand_addresses *addresses)
{
    struct errand_answer answer;

    run_for_answer(&(struct errand){.kind = ERRAND_LIST_ADDRESSES}, netns, &answer);
    *addresses = answer.addresses;
    return !answer.cause;
}

bool errand_uname(int uts, struct utsname *host)
{
    struct errand_answer answer;

    run_for_answer(&(struct errand){.kind = ERRAND_UNAME}, uts, &answer);
    *host = answer.host;
    return !answer.cause;
}

int errand_open_in_proc(int folder, const char *name)
{
    return run(&(struct errand){.kind = ERRAND_OPEN_IN_PROC}, folder, name);
}

int errand_open_event(const struct perf_event_attr *attributes, int target, int cpu, bool is_cgroup)
{
    struct errand errand = {.kind = ERRAND_OPEN_EVENT, .numbers = {target, cpu}, .event = *attributes};

    return run(&errand, is_cgroup ? target : -1, NULL);
}

int errand_open_uprobe(int file, uint64_t offset, bool is_return)
{
    return run(&(struct errand){.kind = ERRAND_OPEN_UPROBE, .numbers = {is_return}, .event.probe_offset = offset}, file,
               NULL);
}

int errand_create_jvm_file(struct errand_user user, int folder, const char *name)
{
    return run(&(struct errand){.kind = ERRAND_CREATE_JVM_FILE, .user = user}, folder, name);
}

bool errand_remove_jvm_file(struct errand_user user, int folder, const char *name)
{
    return succeeds(&(struct errand){.kind = ERRAND_REMOVE_JVM_FILE, .user = user}, folder, name);
}

int errand_connect_to_jvm(struct errand_user user, int folder, const char *name)
{
    return run(&(struct errand){.kind = ERRAND_CONNECT_TO_JVM, .user = user}, folder, name);
}

bool errand_send_quit(int pidfd)
{
    return succeeds(&(struct errand){.kind = ERRAND_SEND_QUIT}, pidfd, NULL);
}
