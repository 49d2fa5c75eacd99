#include "capture/file/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/array.h"
#include "privilege/errands.h"

/* Small enough to stay in the processor's cache from the read to the parser. */
#define FIRST_CAPACITY (128 * KIB)
#define GZIP_ONLY (16 + MAX_WBITS)

struct file_input {
    int descriptor;
    bool is_pipe;
    uint64_t size;
    uint64_t position;
    uint64_t stop_position;

    uint8_t *bytes; /* from `start` to `end` */
    size_t start;
    size_t end;
    size_t capacity;

    enum {
        PACKING_UNKNOWN,
        PACKING_NONE,
        PACKING_GZIP
    } packing;
    bool between_members; /* of gzip, which may have several */
    const char *gzip_fault;
    z_stream gzip;
    uint8_t packed[FIRST_CAPACITY];
};

static bool open_descriptor(struct file_input *input, const char *path, struct error *error)
{
    struct stat status;

    input->descriptor = strcmp(path, "-") ? errand_open_input(path) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (input->descriptor < 0 || fstat(input->descriptor, &status))
        return error_set(error, "%m");
    if (S_ISDIR(status.st_mode))
        return error_set(error, "it is a directory, not a capture file");
    if (isatty(input->descriptor))
        return error_set(error, "it is a terminal, not a capture file or a pipe");
    input->is_pipe = !S_ISREG(status.st_mode);
    input->size = (uint64_t)status.st_size;
    return true;
}

struct file_input *file_input_open(const char *path, struct error *error)
{
    struct file_input *input = calloc(1, sizeof *input);

    if (!input)
        return error_null(error, "out of memory");
    input->descriptor = -1;
    input->stop_position = UINT64_MAX;
    input->capacity = FIRST_CAPACITY;
    input->bytes = malloc(input->capacity);
    if (!input->bytes || inflateInit2(&input->gzip, GZIP_ONLY) != Z_OK)
        error_set(error, "out of memory");
    else if (open_descriptor(input, path, error))
        return input;
    file_input_close(input);
    return NULL;
}

void file_input_close(struct file_input *input)
{
    if (!input)
        return;
    if (input->descriptor >= 0)
        close(input->descriptor);
    inflateEnd(&input->gzip);
    free(input->bytes);
    free(input);
}

uint8_t *file_input_bytes(struct file_input *input, size_t *length)
{
    *length = input->end - input->start;
    return input->bytes + input->start;
}

void file_input_consume(struct file_input *input, size_t length)
{
    input->start += length;
}

/* Standard input is shared with other programs, so it is polled and not made non-blocking. */
static enum file_state read_some(struct file_input *input, uint8_t *into, size_t room, size_t *length,
                                 struct error *error)
{
    struct pollfd waiting = {.fd = input->descriptor, .events = POLLIN};

    *length = 0;
    if (input->position >= input->stop_position || (input->is_pipe && poll(&waiting, 1, 0) <= 0))
        return FILE_WAITING;

    ssize_t got = read(input->descriptor, into, room);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return input->is_pipe ? FILE_WAITING : FILE_READY;
    if (got < 0) {
        error_set(error, "%m");
        return FILE_FAILED;
    }
    *length = (size_t)got;
    input->position += *length;
    return got ? FILE_READY : FILE_ENDED;
}

/* False if it needs more input. A fault is kept for the next call, since the bytes before it are good. */
static bool unpack(struct file_input *input)
{
    z_stream *gzip = &input->gzip;

    /* Some writers pad a member with zeros. */
    for (; input->between_members && gzip->avail_in && !*gzip->next_in; gzip->avail_in--)
        gzip->next_in++;
    if (input->between_members && !gzip->avail_in)
        return false;

    gzip->next_out = input->bytes + input->end;
    gzip->avail_out = (uInt)(input->capacity - input->end);
    int result = inflate(gzip, Z_NO_FLUSH);
    input->end = input->capacity - gzip->avail_out;
    input->between_members = result == Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(gzip);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        input->gzip_fault = gzip->msg ? gzip->msg : zError(result);
    return result != Z_BUF_ERROR;
}

static enum file_state fill_from_gzip(struct file_input *input, struct error *error)
{
    size_t length;

    if (input->gzip_fault) {
        error_set(error, "bad gzip data: %s", input->gzip_fault);
        return FILE_DAMAGED;
    }
    if (unpack(input))
        return FILE_READY;

    enum file_state state = read_some(input, input->packed, sizeof input->packed, &length, error);
    input->gzip.next_in = input->packed;
    input->gzip.avail_in = (uInt)length;
    return state == FILE_ENDED && !input->between_members ? FILE_CUT : state;
}

static enum file_state make_room(struct file_input *input, struct error *error)
{
    memmove(input->bytes, input->bytes + input->start, input->end - input->start);
    input->end -= input->start;
    input->start = 0;
    if (input->end < input->capacity)
        return FILE_READY;
    if (input->capacity >= FILE_INPUT_MAX_BYTES) {
        error_set(error, "no packet in %zu MiB", FILE_INPUT_MAX_BYTES / MIB);
        return FILE_DAMAGED;
    }
    if (!array_reserve(&input->bytes, &input->capacity, input->end + 1, 1)) {
        error_set(error, "out of memory");
        return FILE_FAILED;
    }
    return FILE_READY;
}

enum file_state file_input_fill(struct file_input *input, struct error *error)
{
    enum file_state state = make_room(input, error);
    size_t length;

    if (state != FILE_READY)
        return state;
    if (input->packing == PACKING_GZIP)
        return fill_from_gzip(input, error);

    state = read_some(input, input->bytes + input->end, input->capacity - input->end, &length, error);
    input->end += length;
    if (input->packing != PACKING_UNKNOWN || input->end < 2)
        return state;
    input->packing = input->bytes[0] == 0x1f && input->bytes[1] == 0x8b ? PACKING_GZIP : PACKING_NONE;
    if (input->packing == PACKING_NONE)
        return state;

    input->gzip.next_in = memcpy(input->packed, input->bytes, input->end);
    input->gzip.avail_in = (uInt)input->end;
    input->end = 0;
    return fill_from_gzip(input, error);
}

void file_input_stop(struct file_input *input)
{
    int waiting = 0;

    if (!input->is_pipe || ioctl(input->descriptor, FIONREAD, &waiting))
        waiting = 0;
    input->stop_position = input->position + (uint64_t)waiting;
}

int file_input_descriptor(const struct file_input *input)
{
    return input->is_pipe ? input->descriptor : -1;
}

uint64_t file_input_size(const struct file_input *input)
{
    return input->size;
}

double file_input_progress(const struct file_input *input)
{
    if (input->is_pipe || !input->size)
        return -1;
    return MIN((double)(input->position - input->gzip.avail_in) / (double)input->size, 1.0);
}
