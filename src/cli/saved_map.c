#include "cli/saved_map.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/log.h"
#include "base/text.h"
#include "output/topology/json_reader.h"
#include "privilege/confinement.h"
#include "privilege/errands.h"

#define HEAD_SIZE 64
#define MAX_FILE_MIB 256

static bool wait_for_input(int input, const struct output_file *output)
{
    sigset_t signals;
    sigset_t before;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, &before);
    struct pollfd waits[] = {{.fd = input, .events = POLLIN},
                             {.fd = signalfd(-1, &signals, SFD_CLOEXEC), .events = POLLIN},
                             {.fd = output_file_descriptor(output)}};
    poll(waits, ARRAY_LENGTH(waits), -1);
    close(waits[1].fd);
    if (!waits[1].revents)
        sigprocmask(SIG_SETMASK, &before, NULL);
    return waits[0].revents && !waits[1].revents;
}

static ssize_t peek_at_pipe(int input, char head[HEAD_SIZE])
{
    int copy[2];

    if (pipe2(copy, O_CLOEXEC))
        return -1;
    ssize_t length = tee(input, copy[1], HEAD_SIZE, SPLICE_F_NONBLOCK);
    length = length > 0 ? read(copy[0], head, HEAD_SIZE) : length;
    close(copy[0]);
    close(copy[1]);
    return length;
}

static ssize_t peek(int input, const struct output_file *output, char head[HEAD_SIZE])
{
    struct stat status;

    if (fstat(input, &status))
        return -1;
    if (S_ISREG(status.st_mode))
        return pread(input, head, HEAD_SIZE, lseek(input, 0, SEEK_CUR));
    if (!(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) || !wait_for_input(input, output))
        return -1;
    return S_ISFIFO(status.st_mode) ? peek_at_pipe(input, head) : recv(input, head, HEAD_SIZE, MSG_PEEK);
}

/* A named pipe's writer would take our closing it for the reader's end. A shell's <(...) has no name. */
static bool can_open_twice(const char *path)
{
    struct stat status;
    struct statfs system;

    return !stat(path, &status) &&
           (S_ISREG(status.st_mode) || (!statfs(path, &system) && system.f_type == PIPEFS_MAGIC));
}

static size_t mark_length(struct slice text)
{
    return slice_starts_with(text, TEXT_BYTE_ORDER_MARK) ? TEXT_BYTE_ORDER_MARK.length : 0;
}

bool saved_map_recognize(const char *path, const struct output_file *output)
{
    bool named = strcmp(path, "-") != 0;
    int input = !named ? STDIN_FILENO : can_open_twice(path) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    char bytes[HEAD_SIZE];

    confinement_enter(0);
    ssize_t length = input < 0 ? -1 : peek(input, output, bytes);
    struct slice head = {bytes, (size_t)MAX(length, 0)};

    if (named && input >= 0)
        close(input);
    return !slice_starts_with(head, SLICE("\n\r\r\n")) && /* pcapng */
           ascii_at(head, ascii_skip(head, mark_length(head), ASCII_SPACES)) == '{';
}

static json_t *parse_file(FILE *file, struct error *error)
{
    const size_t most = MAX_FILE_MIB * MIB;
    char *bytes = malloc(most + 1); /* takes up memory only as far as it is filled */
    struct slice text = {bytes, bytes ? fread(bytes, 1, most + 1, file) : 0};
    json_t *document = NULL;
    json_error_t fault;

    if (!bytes || ferror(file)) {
        error_set(error, "%m");
    } else if (text.length > most) {
        error_set(error, "too large: the limit for a topology is %d MiB", MAX_FILE_MIB);
    } else {
        text = slice_skip(text, mark_length(text));
        document = json_loadb(text.data, text.length, JSON_ALLOW_NUL, &fault);
        if (!document)
            error_set(error, "not a capture, nor one whole topology in JSON: line %d: %s", fault.line, fault.text);
    }
    free(bytes);
    return document;
}

bool saved_map_load(struct saved_map *map, const char *path, struct error *error)
{
    FILE *file = errand_read_input(path);

    if (!file)
        return error_set(error, "cannot read %s: %m", path);
    map->document = parse_file(file, error);
    map->snapshot = map->document ? topology_json_read(map->document, error) : NULL;
    if (!map->snapshot)
        error_set(error, "%s: %s", file == stdin ? "standard input" : path, error->text);
    if (file != stdin)
        fclose(file);
    return map->snapshot != NULL;
}

bool saved_map_fetch(struct saved_map *map, struct client *client, const char *path, struct error *error)
{
    map->document = client_fetch_json(client, path, NULL, error);
    if (!map->document)
        return false;
    map->snapshot = topology_json_read(map->document, error);
    return map->snapshot || error_set(error, "cannot read the answer of %s: %s", client_url(client), error->text);
}

bool saved_map_write(const struct saved_map *map, const struct topology_format *format, FILE *stream)
{
    if (format->write == topology_write_json && map->document) {
        topology_json_copy(stream, map->document);
        return true;
    }
    if (format->write == topology_write_prometheus)
        log_line("a topology's JSON holds only percentiles, so the histograms' buckets are estimates");
    return format->write(stream, map->snapshot);
}

void saved_map_release(struct saved_map *map)
{
    json_decref(map->document);
    snapshot_destroy(map->snapshot);
    *map = (struct saved_map){0};
}
