#include "config/tokens.h"

#include <errno.h>
#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/ascii.h"

#define RANDOM_BYTES 32

const char *role_name(enum role role)
{
    static const char *const names[] = {"none", "metrics", "viewer", "operator"};
    return names[role];
}

/* The file gets its name only once it is whole, so a crash can't leave an empty token. It has no newline, so that a
 * program may put its contents in a header as they are. */
static bool make_token(const char *path, struct error *error)
{
    unsigned char random[RANDOM_BYTES];
    char text[2 * RANDOM_BYTES + 1];
    char draft[PATH_MAX + sizeof ".new"];

    if (getrandom(random, sizeof random, 0) != (ssize_t)sizeof random)
        return error_set(error, "cannot get random bytes for %s: %m", path);
    for (size_t index = 0; index < sizeof random; index++)
        snprintf(text + 2 * index, 3, "%02x", random[index]);

    snprintf(draft, sizeof draft, "%s.new", path);
    unlink(draft);
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return error_set(error, "cannot create %s: %m", path);
    bool made = !fchmod(file, 0600) && dprintf(file, "%s", text) > 0 && !fsync(file) && !rename(draft, path);
    if (!made) {
        error_set(error, "cannot write %s: %m", path);
        unlink(draft);
    }
    close(file);
    return made;
}

static bool check_file(int file, const char *path, struct error *error)
{
    struct stat status;

    if (fstat(file, &status))
        return error_set(error, "cannot read %s: %m", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file", path);
    if (status.st_mode & (S_IRWXO | S_IWGRP))
        return error_set(error, "%s is open to other users (mode %04o): delete it to get a new token, or chmod 600 it",
                         path, status.st_mode & 07777);
    return true;
}

/* The characters that RFC 6750 allows. */
static bool is_good_token(struct slice token)
{
    for (size_t at = 0; at < token.length; at++) {
        if (!ascii_is_alphanumeric(token.data[at]) && !ascii_is_one_of(token.data[at], "-._~+/="))
            return false;
    }
    return token.length >= TOKEN_MIN_LENGTH && token.length <= TOKEN_MAX_LENGTH;
}

static struct slice trim(struct slice text)
{
    while (text.length && ascii_is_one_of(text.data[text.length - 1], ASCII_SPACES))
        text.length--;
    return slice_skip(text, ascii_skip(text, 0, ASCII_SPACES));
}

static bool read_token(int file, const char *path, char *secret, struct error *error)
{
    char text[2 * TOKEN_MAX_LENGTH];
    ssize_t length = read(file, text, sizeof text);

    if (length < 0)
        return error_set(error, "cannot read %s: %m", path);
    struct slice token = trim((struct slice){text, (size_t)length});
    if ((size_t)length == sizeof text || !is_good_token(token))
        return error_set(error,
                         "%s must hold one token of %d to %d letters, digits and -._~+/=: delete it to get a new one",
                         path, TOKEN_MIN_LENGTH, TOKEN_MAX_LENGTH);
    memcpy(secret, token.data, token.length);
    return true;
}

static bool load_token(const char *directory, enum role role, char *secret, struct error *error)
{
    char path[PATH_MAX];

    if (snprintf(path, sizeof path, "%s/%s.token", directory, role_name(role)) >= (int)sizeof path)
        return error_set(error, "the data folder's path is too long");
    if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) && errno == ENOENT && !make_token(path, error))
        return false;
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return error_set(error, "cannot read %s: %m", path);
    bool loaded = check_file(file, path, error) && read_token(file, path, secret, error);
    close(file);
    return loaded;
}

bool tokens_load(struct tokens *tokens, const char *directory, struct error *error)
{
    *tokens = (struct tokens){0};
    for (enum role role = ROLE_METRICS; role < ROLE_COUNT; role++) {
        if (!load_token(directory, role, tokens->secrets[role], error))
            return false;
        for (enum role lesser = ROLE_METRICS; lesser < role; lesser++) {
            if (!strcmp(tokens->secrets[lesser], tokens->secrets[role]))
                return error_set(error, "%s.token and %s.token in %s hold the same token: delete one of them",
                                 role_name(lesser), role_name(role), directory);
        }
    }
    return true;
}

enum role tokens_authenticate(const struct tokens *tokens, const char *authorization)
{
    const struct slice scheme = SLICE("Bearer ");
    char offered[TOKEN_MAX_LENGTH + 1] = {0};
    enum role proven = ROLE_NONE;

    if (!authorization || !ascii_has_folded(slice_of(authorization), 0, scheme))
        return ROLE_NONE;
    struct slice token = trim(slice_of(authorization + scheme.length));
    if (!is_good_token(token))
        return ROLE_NONE;
    memcpy(offered, token.data, token.length);
    for (enum role role = ROLE_METRICS; role < ROLE_COUNT; role++) {
        if (!gnutls_memcmp(offered, tokens->secrets[role], sizeof offered))
            proven = role;
    }
    return proven;
}
