/* swarm serve | connections COUNT | processes COUNT | hold COUNT
 *
 * Makes one HTTP call on each of COUNT connections to 127.0.0.1:8000: one after another, each from a process of its
 * own, or all kept open until standard input ends. */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "talkmap/slice.h"

#define REQUEST SLICE("GET /close HTTP/1.1\r\n\r\n")
#define LASTING_REQUEST SLICE("GET /keep HTTP/1.1\r\n\r\n")
#define RESPONSE SLICE("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

static int open_socket(bool listening)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_port = htons(8000), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const struct sockaddr *address = (const struct sockaddr *)&place;
    int descriptor = socket(AF_INET, SOCK_STREAM, 0);

    if (descriptor < 0)
        err(1, "socket");
    if (listening ? bind(descriptor, address, sizeof place) || listen(descriptor, 128)
                  : connect(descriptor, address, sizeof place))
        err(1, "port 8000");
    return descriptor;
}

static void say(int descriptor, struct slice text)
{
    if (write(descriptor, text.data, text.length) != (ssize_t)text.length)
        err(1, "write");
}

static size_t hear(int descriptor)
{
    char text[256];
    ssize_t length = read(descriptor, text, sizeof text);

    if (length < 0)
        err(1, "read");
    return (size_t)length;
}

/* The server closes first, so that the client's ports are free again at once. */
static void serve(void)
{
    int listener = open_socket(true);

    say(STDOUT_FILENO, SLICE("listening\n"));
    for (int descriptor; (descriptor = accept(listener, NULL, NULL)) >= 0;) {
        size_t length = hear(descriptor);
        say(descriptor, RESPONSE);
        if (length == REQUEST.length)
            close(descriptor);
    }
    err(1, "accept");
}

static int call(struct slice request)
{
    int descriptor = open_socket(false);

    say(descriptor, request);
    if (hear(descriptor) != RESPONSE.length)
        errx(1, "a wrong response");
    return descriptor;
}

static void call_and_close(void)
{
    int descriptor = call(REQUEST);

    hear(descriptor);
    close(descriptor);
}

static void call_from_child(void)
{
    int status = 0;
    pid_t child = fork();

    if (!child) {
        call_and_close();
        _exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || status)
        errx(1, "a child failed");
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";
    struct rlimit files;

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    if (!strcmp(mode, "serve"))
        serve();
    if (count != 3)
        errx(2, "usage: swarm serve | connections COUNT | processes COUNT | hold COUNT");
    for (unsigned long left = strtoul(words[2], NULL, 10); left; left--) {
        if (!strcmp(mode, "hold"))
            call(LASTING_REQUEST);
        else if (!strcmp(mode, "processes"))
            call_from_child();
        else
            call_and_close();
    }
    if (!strcmp(mode, "hold")) {
        say(STDOUT_FILENO, SLICE("holding\n"));
        hear(STDIN_FILENO);
    }
    return 0;
}
