#include "privilege/helper.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/thread.h"
#include "privilege/capabilities.h"
#include "privilege/descriptors.h"
#include "privilege/work.h"

/* A request carries the socket for its answer and at most one descriptor more. */
#define MAX_CARRIED 2

struct carried {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(MAX_CARRIED * sizeof(int))];
};

struct job {
    const struct helper_brief *brief;
    struct errand errand;
    int descriptors[MAX_CARRIED];
};

static int channel = -1;
static pid_t helper_pid;

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

/* A descriptor of -1, and any after it, is left out. */
static bool send_with(int socket, const void *message, size_t size, const int descriptors[MAX_CARRIED])
{
    size_t length = (descriptors[0] < 0 ? 0 : descriptors[1] < 0 ? 1 : 2) * sizeof(int);
    struct carried carried = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){(void *)message, size}, .msg_iovlen = 1};

    if (length) {
        header.msg_control = &carried;
        header.msg_controllen = CMSG_SPACE(length);
        struct cmsghdr *part = CMSG_FIRSTHDR(&header);
        *part = (struct cmsghdr){.cmsg_len = CMSG_LEN(length), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(part), descriptors, length);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) == (ssize_t)size;
}

/* 0, or an errno: EPIPE at the end, and EMFILE if a descriptor was lost on the way. */
static int receive_with(int socket, void *message, size_t size, int descriptors[MAX_CARRIED])
{
    struct carried carried;
    struct msghdr header = {.msg_iov = &(struct iovec){message, size},
                            .msg_iovlen = 1,
                            .msg_control = &carried,
                            .msg_controllen = sizeof carried};
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
    const struct cmsghdr *part = length > 0 ? CMSG_FIRSTHDR(&header) : NULL;

    descriptors[0] = descriptors[1] = -1;
    if (part && part->cmsg_type == SCM_RIGHTS)
        memcpy(descriptors, CMSG_DATA(part), part->cmsg_len - CMSG_LEN(0));
    if (length != (ssize_t)size)
        return EPIPE;
    return header.msg_flags & MSG_CTRUNC ? EMFILE : 0;
}

static void end_job(struct job *job)
{
    close_if_open(job->descriptors[0]);
    close_if_open(job->descriptors[1]);
    free(job);
}

static void *do_job(void *argument)
{
    struct job *job = argument;
    struct errand_answer answer = {.cause = EPERM};
    int made = -1;

    job->errand.name[sizeof job->errand.name - 1] = '\0';
    if (duty_is_allowed(job->brief, &job->errand, job->descriptors[1]))
        made = duty_perform(&job->errand, job->descriptors[1], &answer);
    send_with(job->descriptors[0], &answer, sizeof answer, (int[]){made, -1});
    close_if_open(made);
    end_job(job);
    return NULL;
}

/* Each errand has a thread, so none holds up another, and none has to find its way back. */
static _Noreturn void serve(const struct helper_brief *brief, int socket)
{
    for (struct job *job; (job = malloc(sizeof *job));) {
        int cause = receive_with(socket, &job->errand, sizeof job->errand, job->descriptors);
        pthread_t thread;

        if (cause == EPIPE)
            break;
        job->brief = brief;
        if (!cause && thread_start(&thread, "errand's", do_job, job, &(struct error){""}))
            pthread_detach(thread);
        else
            end_job(job);
    }
    _exit(0);
}

/* It outlives a talkmap that is killed, for as long as a JVM's guard needs it. */
static _Noreturn void become_helper(const struct helper_brief *brief, uint64_t capabilities, int socket)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "errand-helper");
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    capabilities_keep(capabilities);
    /* An input such as /dev/stdin is one of them. */
    if (!(brief->work & WORK_FOREIGN_INPUT))
        descriptors_close_all_but(&socket, 1);
    serve(brief, socket);
}

static void dismiss_helper(void)
{
    close(channel);
    TEMP_FAILURE_RETRY(waitpid(helper_pid, NULL, 0));
}

bool helper_start(const struct helper_brief *brief, uint64_t capabilities, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_set(error, "cannot start the helper process: %m");
    helper_pid = fork();
    if (helper_pid < 0)
        error_set(error, "cannot start the helper process: %m");
    close(ends[helper_pid ? 1 : 0]);
    if (!helper_pid)
        become_helper(brief, capabilities, ends[1]);
    if (helper_pid < 0) {
        close(ends[0]);
        return false;
    }
    channel = ends[0];
    atexit(dismiss_helper);
    return true;
}

int helper_descriptor(void)
{
    return channel;
}

int helper_ask(const struct errand *errand, int given, struct errand_answer *answer)
{
    int made[MAX_CARRIED] = {-1, -1};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
        answer->cause = errno;
        return -1;
    }
    int cause = send_with(channel, errand, sizeof *errand, (int[]){ends[1], given}) ? 0 : errno;
    close(ends[1]);
    cause = cause ? cause : receive_with(ends[0], answer, sizeof *answer, made);
    close(ends[0]);
    if (cause)
        answer->cause = cause;
    return made[0];
}
