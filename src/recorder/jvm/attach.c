#include "recorder/jvm/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "privilege/errands.h"

#define LISTEN_SECONDS 5
#define REPLY_SECONDS 20
#define LOOK_EVERY_MS 10
#define MAX_ARGUMENT 1024 /* HotSpot's own limit */
#define NAME_SIZE 32

/* A JVM in a user namespace doesn't know our root, so root acts as the JVM's user. */
static struct errand_user user_of(const struct jvm *jvm)
{
    return geteuid() ? (struct errand_user){0} : (struct errand_user){jvm->status.file_uid, jvm->status.file_gid};
}

int attach_create_file(const struct jvm *jvm, const char *name, struct error *error)
{
    int descriptor = errand_create_jvm_file(user_of(jvm), jvm->tmp, name);

    if (descriptor < 0)
        error_set(error, "no file can be made in its /tmp: %m");
    return descriptor;
}

void attach_remove_file(const struct jvm *jvm, const char *name)
{
    errand_remove_jvm_file(user_of(jvm), jvm->tmp, name);
}

static const char *name_file(const struct jvm *jvm, const char *prefix, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%s%u", prefix, jvm->status.inner_pid);
    return name;
}

static bool is_its_own(const struct jvm *jvm, int connection)
{
    struct ucred peer;

    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}))
        return false;
    errno = EADDRINUSE;
    return (uint32_t)peer.pid == jvm->pid && !jvm_has_exited(jvm);
}

/* -1 on failure, and then `absent` tells whether nothing listens there. */
static int connect_socket(const struct jvm *jvm, bool *absent, struct error *error)
{
    char name[NAME_SIZE];
    int connection = errand_connect_to_jvm(user_of(jvm), jvm->tmp, name_file(jvm, ".java_pid", name));
    bool connected = connection >= 0 && is_its_own(jvm, connection);

    *absent = !connected && (errno == ENOENT || errno == ECONNREFUSED);
    if (!connected && (errno == ENOTSOCK || errno == EADDRINUSE))
        error_set(error, "its /tmp/%s is not its own socket", name);
    else if (!connected)
        error_set(error, "its socket /tmp/%s can't be reached: %m", name);
    if (!connected && connection >= 0)
        close(connection);
    return connected ? connection : -1;
}

static bool await_socket(const struct jvm *jvm, unsigned seconds, bool *absent, struct error *error)
{
    uint64_t deadline_ns = clock_read_ns(CLOCK_MONOTONIC) + seconds * SECOND_NS;
    int connection;

    while ((connection = connect_socket(jvm, absent, error)) < 0) {
        if (!*absent || clock_read_ns(CLOCK_MONOTONIC) >= deadline_ns ||
            poll(&(struct pollfd){.fd = jvm->pidfd, .events = POLLIN}, 1, LOOK_EVERY_MS) > 0)
            return false;
    }
    close(connection);
    return true;
}

static bool has_request(const struct jvm *jvm, char name[NAME_SIZE])
{
    return !faccessat(jvm->tmp, name_file(jvm, ".attach_pid", name), F_OK, AT_SYMLINK_NOFOLLOW);
}

static bool signal_and_wait(const struct jvm *jvm, struct error *error)
{
    bool absent;

    if (await_socket(jvm, 0, &absent, error))
        return true;
    if (!jvm_handles_quit(jvm, error))
        return false;
    if (!errand_send_quit(jvm->pidfd))
        return error_set(error, "it can't be signalled: %m");
    return await_socket(jvm, LISTEN_SECONDS, &absent, error) ||
           (absent && error_set(error, "it did not begin to listen within %d seconds", LISTEN_SECONDS));
}

/* SIGQUIT makes a JVM listen if it finds the request, a file. Otherwise, or if it listens already, it prints all its
 * stacks to its own output. So another tool's request is first given time. */
bool attach_begin(const struct jvm *jvm, struct error *error)
{
    char name[NAME_SIZE];
    bool absent;
    bool requested = has_request(jvm, name);

    if (await_socket(jvm, requested ? 2 : 0, &absent, error))
        return true;
    if (!absent)
        return false;
    if (requested)
        attach_remove_file(jvm, name);
    int request = attach_create_file(jvm, name, error);
    if (request < 0)
        return errno == EEXIST && await_socket(jvm, LISTEN_SECONDS, &absent, error);
    close(request);
    bool listening = signal_and_wait(jvm, error);
    attach_remove_file(jvm, name);
    return listening;
}

void attach_abandon(const struct jvm *jvm)
{
    char name[NAME_SIZE];
    struct error ignored;
    bool absent;

    if (!has_request(jvm, name))
        return;
    await_socket(jvm, LISTEN_SECONDS, &absent, &ignored);
    attach_remove_file(jvm, name);
}

bool attach_explain(const char *what, struct slice reply, struct error *error)
{
    char shown[256];
    const char *end = memchr(reply.data, '\n', reply.length);

    reply = slice_head(reply, end ? (size_t)(end - reply.data) : reply.length);
    return error_set(error, "%s: %s", what, reply.length ? text_printable(reply, shown, sizeof shown) : "no reason");
}

/* It reads to the end, since a JVM that can't write its reply may say so on its own output. */
static bool receive(int connection, struct attach_reply *reply, struct error *error)
{
    uint64_t deadline_ns = clock_read_ns(CLOCK_MONOTONIC) + REPLY_SECONDS * SECOND_NS;
    char dropped[4 * KIB];
    size_t used = 0;

    for (ssize_t length = -1; length;) {
        uint64_t left_ms = time_between(clock_read_ns(CLOCK_MONOTONIC), deadline_ns) / MILLISECOND_NS;
        size_t room = sizeof reply->bytes - 1 - used;
        if (!left_ms)
            return error_set(error, "it did not answer within %d seconds", REPLY_SECONDS);
        poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, (int)left_ms);
        length = room ? read(connection, reply->bytes + used, room) : read(connection, dropped, sizeof dropped);
        if (length < 0 && errno != EAGAIN && errno != EINTR)
            return error_set(error, "its answer can't be read: %m");
        used += room && length > 0 ? (size_t)length : 0;
    }
    reply->bytes[used] = '\0';
    const char *text = strchr(reply->bytes, '\n');
    if (!text)
        return error_set(error, "it hung up without an answer");
    reply->text = slice_of(text + 1);
    return !strncmp(reply->bytes, "0\n", 2) || attach_explain("it refused", reply->text, error);
}

/* A request is the protocol's version, an operation and three arguments, each ended by a NUL. */
static bool ask(const struct jvm *jvm, const char *const words[4], struct attach_reply *reply, struct error *error)
{
    char request[4 * MAX_ARGUMENT + 2] = "1";
    size_t length = 2;
    bool absent;

    reply->text = SLICE("");
    for (size_t index = 0; index < 4; index++) {
        if (strlen(words[index]) >= MAX_ARGUMENT)
            return error_set(error, "a path is too long for it");
        length = (size_t)(stpcpy(request + length, words[index]) - request) + 1;
    }
    int connection = connect_socket(jvm, &absent, error);
    if (connection < 0)
        return false;
    bool answered = send(connection, request, length, MSG_NOSIGNAL) == (ssize_t)length
                        ? receive(connection, reply, error)
                        : error_set(error, "it can't be asked: %m");
    close(connection);
    return answered;
}

bool attach_run(const struct jvm *jvm, struct attach_reply *reply, struct error *error, const char *format, ...)
{
    char command[MAX_ARGUMENT + 1];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    return ask(jvm, (const char *[]){"jcmd", command, "", ""}, reply, error);
}

bool attach_load(const struct jvm *jvm, const char *library, const char *options, struct attach_reply *reply,
                 struct error *error)
{
    return ask(jvm, (const char *[]){"load", library, "true", options}, reply, error);
}
