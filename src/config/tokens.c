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

static bool make_secret(char *secret, struct error *error)
{
    unsigned char random[RANDOM_BYTES];

    if (getrandom(random, sizeof random, 0) != (ssize_t)sizeof random)
        return error_set(error, "cannot get random bytes for a token: %m");
    for (size_t index = 0; index < sizeof random; index++)
        snprintf(secret + 2 * index, 3, "%02x", random[index]);
    return true;
}

/* The file gets its name only once it is whole, so a crash can't leave an empty token. It has no newline, so that a
 * program may put its contents in a header as they are. Gives 0, or an errno. */
static int write_token(const char *path, const char *secret)
{
    char draft[PATH_MAX + sizeof ".new"];

    snprintf(draft, sizeof draft, "%s.new", path);
    unlink(draft);
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return errno;
    bool made = !fchmod(file, 0600) && dprintf(file, "%s", secret) > 0 && !fsync(file) && !rename(draft, path);
    int cause = made ? 0 : errno;
    if (!made)
        unlink(draft);
    close(file);
    return cause;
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

static bool read_token(int file, const char *path, const char *advice, char *secret, struct error *error)
{
    char text[2 * TOKEN_MAX_LENGTH];
    ssize_t length = read(file, text, sizeof text);

    if (length < 0)
        return error_set(error, "cannot read %s: %m", path);
    struct slice token = trim((struct slice){text, (size_t)length});
    if ((size_t)length == sizeof text || !is_good_token(token))
        return error_set(error, "%s must hold one token of %d to %d letters, digits and -._~+/=%s", path,
                         TOKEN_MIN_LENGTH, TOKEN_MAX_LENGTH, advice);
    memcpy(secret, token.data, token.length);
    secret[token.length] = '\0';
    return true;
}

bool token_read(const char *path, char secret[TOKEN_MAX_LENGTH + 1], struct error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return error_set(error, "cannot read %s: %m", path);
    bool loaded = read_token(file, path, "", secret, error);
    close(file);
    return loaded;
}

static bool find_path(char path[PATH_MAX], const char *directory, enum role role)
{
    return snprintf(path, PATH_MAX, "%s/%s.token", directory, role_name(role)) < PATH_MAX;
}

static bool load_token(struct tokens *tokens, const char *directory, enum role role, struct error *error)
{
    char *secret = tokens->secrets[role];
    char path[PATH_MAX];

    if (!find_path(path, directory, role))
        return error_set(error, "the data folder's path is too long");
    if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) && errno == ENOENT) {
        if (!make_secret(secret, error))
            return false;
        errno = write_token(path, secret);
        tokens->unsaved[role] = errno == ENOSPC || errno == EDQUOT;
        return !errno || tokens->unsaved[role] || error_set(error, "cannot create %s: %m", path);
    }
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return error_set(error, "cannot read %s: %m", path);
    bool loaded =
        check_file(file, path, error) && read_token(file, path, ": delete it to get a new one", secret, error);
    close(file);
    return loaded;
}

bool tokens_load(struct tokens *tokens, const char *directory, struct error *error)
{
    *tokens = (struct tokens){0};
    for (enum role role = ROLE_METRICS; role < ROLE_COUNT; role++) {
        if (!load_token(tokens, directory, role, error))
            return false;
        for (enum role lesser = ROLE_METRICS; lesser < role; lesser++) {
            if (!strcmp(tokens->secrets[lesser], tokens->secrets[role]))
                return error_set(error, "%s.token and %s.token in %s hold the same token: delete one of them",
                                 role_name(lesser), role_name(role), directory);
        }
    }
    return true;
}

bool tokens_save(struct tokens *tokens, const char *directory)
{
    char path[PATH_MAX];

    for (enum role role = ROLE_METRICS; role < ROLE_COUNT; role++) {
        if (tokens->unsaved[role] && (!find_path(path, directory, role) || write_token(path, tokens->secrets[role])))
            return false;
        tokens->unsaved[role] = false;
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
