#include "output/file.h"
#include "privilege/errands.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECRET_MODE 0600
#define PLAIN_MODE 0666

struct output_file {
    const char *name;
    int descriptor;
    FILE *stream;
    int failure; /* the errno of the first failed write */
    bool secret;
    bool regular; /* a regular file that was opened by its path */
    bool created;
    bool begun;
};

/* Opening /dev/stdout anew would empty a file that the shell appends to, and fails for a socket. */
static int standard_descriptor(const char *path)
{
    if (!path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/fd/1"))
        return STDOUT_FILENO;
    return !strcmp(path, "/dev/stderr") || !strcmp(path, "/dev/fd/2") ? STDERR_FILENO : -1;
}

static bool fail(const struct output_file *file, struct error *error)
{
    return error_set(error, "cannot write to %s: %m", file->name);
}

static bool open_standard(struct output_file *file, int descriptor, struct error *error)
{
    file->name = descriptor == STDOUT_FILENO ? "standard output" : "standard error";
    file->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (file->descriptor >= 0 && (fcntl(file->descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return true;
    errno = EBADF;
    return fail(file, error);
}

static bool open_path(struct output_file *file, struct error *error)
{
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
    mode_t mode = file->secret ? SECRET_MODE : PLAIN_MODE;
    struct stat status;

    file->descriptor = open(file->name, flags | O_EXCL, mode);
    file->created = file->descriptor >= 0;
    if (!file->created && errno == EEXIST)
        file->descriptor = open(file->name, flags, mode);
    if (file->descriptor < 0 || fstat(file->descriptor, &status))
        return fail(file, error);
    file->regular = S_ISREG(status.st_mode);
    /* Setting the present mode again tests, with no change, that the later chmod will be allowed. */
    if (file->regular && file->secret && fchmod(file->descriptor, status.st_mode & ALLPERMS))
        return error_set(error, "cannot give %s mode 0600: %m", file->name);
    return true;
}

struct output_file *output_file_open(const char *path, bool secret, struct error *error)
{
    struct output_file *file = malloc(sizeof *file);
    int standard = standard_descriptor(path);

    if (!file)
        return error_null(error, "out of memory");
    *file = (struct output_file){.name = path, .descriptor = -1, .secret = secret};
    if (standard >= 0 ? open_standard(file, standard, error) : open_path(file, error))
        return file;
    output_file_destroy(file);
    return NULL;
}

/* Unlike a plain stream, it remembers the cause of a failure, and waits on a pipe that was left non-blocking. */
static ssize_t write_whole(void *cookie, const char *bytes, size_t length)
{
    struct output_file *file = cookie;

    for (size_t done = 0; done < length && !file->failure;) {
        ssize_t written = write(file->descriptor, bytes + done, length - done);
        if (written > 0)
            done += (size_t)written;
        else if (!written)
            file->failure = ENOSPC;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = file->descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            file->failure = errno;
    }
    return file->failure ? 0 : (ssize_t)length;
}

FILE *output_file_begin(struct output_file *file, struct error *error)
{
    if (file->regular && ((file->secret && !errand_seal_output(file->descriptor)) || ftruncate(file->descriptor, 0))) {
        fail(file, error);
        return NULL;
    }
    file->begun = true;
    file->stream = fopencookie(file, "w", (cookie_io_functions_t){.write = write_whole});
    if (!file->stream)
        error_set(error, "out of memory");
    return file->stream;
}

static void close_file(struct output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    /* A network file system may report a full disk only now. */
    if (file->descriptor >= 0 && close(file->descriptor) && !file->failure)
        file->failure = errno;
    file->stream = NULL;
    file->descriptor = -1;
}

bool output_file_finish(struct output_file *file, struct error *error)
{
    if (!file->failure && output_file_reader_left(file))
        file->failure = EPIPE;
    close_file(file);
    errno = file->failure;
    return !file->failure || output_file_reader_left(file) || fail(file, error);
}

void output_file_destroy(struct output_file *file)
{
    if (!file)
        return;
    close_file(file);
    if (file->created && !file->begun)
        errand_remove_output(file->name);
    free(file);
}

int output_file_descriptor(const struct output_file *file)
{
    return file->descriptor;
}

size_t output_file_columns(const struct output_file *file)
{
    struct winsize size;

    return ioctl(output_file_descriptor(file), TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

bool output_file_reader_left(const struct output_file *file)
{
    struct pollfd wait = {.fd = file->descriptor};

    if (file->failure)
        return file->failure == EPIPE || file->failure == ECONNRESET;
    return poll(&wait, 1, 0) > 0 && (wait.revents & (POLLERR | POLLHUP));
}

bool output_file_overwrites(const char *path, const char *input)
{
    int standard = standard_descriptor(path);
    struct stat written;
    struct stat source;

    if (!input || (strcmp(input, "-") != 0 ? stat(input, &source) : fstat(STDIN_FILENO, &source)))
        return false;
    if (standard >= 0 ? fstat(standard, &written) : stat(path, &written))
        return false;
    return S_ISREG(source.st_mode) && source.st_dev == written.st_dev && source.st_ino == written.st_ino;
}
