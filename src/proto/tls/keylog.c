#include "proto/tls/keylog.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/hash.h"
#include "base/list.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/table.h"
#include "base/text.h"
#include "privilege/errands.h"

#define READ_SIZE (64 * KIB)

struct secret_name {
    uint8_t kind;
    uint8_t random[TLS_RANDOM_SIZE];
};

struct secret {
    struct table_link link;
    struct list by_age;
    struct secret_name name;
    uint8_t length;
    uint8_t bytes[TLS_MAX_SECRET];
};

struct keylog {
    struct counters *counters;
    struct table table;
    struct list secrets; /* the oldest first */
    const char *path;
    int descriptor;
    size_t unended; /* the bytes of a line whose end has not been read */
    char text[READ_SIZE];
};

struct keylog *keylog_create(struct counters *counters)
{
    struct keylog *keylog = calloc(1, sizeof *keylog);

    if (!keylog || !table_init(&keylog->table)) {
        free(keylog);
        return NULL;
    }
    keylog->counters = counters;
    keylog->descriptor = -1;
    list_init(&keylog->secrets);
    return keylog;
}

void keylog_destroy(struct keylog *keylog)
{
    if (!keylog)
        return;
    if (keylog->descriptor >= 0)
        close(keylog->descriptor);
    table_free_items(&keylog->table);
    table_destroy(&keylog->table);
    free(keylog);
}

static uint64_t hash_of(const struct keylog *keylog, const struct secret_name *name)
{
    return hash_bytes(keylog->table.seed, name, sizeof *name);
}

static struct secret *find(const struct keylog *keylog, const struct secret_name *name)
{
    table_for_each_match (struct secret, secret, link, &keylog->table, hash_of(keylog, name)) {
        if (!memcmp(&secret->name, name, sizeof *name))
            return secret;
    }
    return NULL;
}

/* The one with this name, else a new one, else the oldest. */
static struct secret *make_room(struct keylog *keylog, const struct secret_name *name)
{
    struct secret *secret = find(keylog, name);

    if (secret)
        return secret;
    if (keylog->table.count == KEYLOG_MAX_SECRETS) {
        counters_hit_limit(keylog->counters, LIMIT_TLS_KEYS, 1);
        secret = CONTAINER_OF(keylog->secrets.next, struct secret, by_age);
        table_remove(&keylog->table, &secret->link);
    } else if ((secret = malloc(sizeof *secret))) {
        list_init(&secret->by_age);
    } else {
        return NULL;
    }
    secret->name = *name;
    table_insert(&keylog->table, &secret->link, hash_of(keylog, name));
    list_move_to_end(&keylog->secrets, &secret->by_age);
    return secret;
}

static struct slice take_word(struct slice *line)
{
    size_t start = ascii_skip(*line, 0, ASCII_SPACES);
    struct slice word = ascii_between(*line, start, ascii_find(*line, start, ASCII_SPACES));

    *line = slice_skip(*line, start + word.length);
    return word;
}

/* How many bytes it holds; 0 if it is no hex, or too long. */
static size_t read_hex(struct slice word, uint8_t *bytes, size_t size)
{
    if (word.length % 2 || word.length > 2 * size)
        return 0;
    for (size_t index = 0; index < word.length / 2; index++) {
        int byte = ascii_hex(word, 2 * index, 2);
        if (byte < 0)
            return 0;
        bytes[index] = (uint8_t)byte;
    }
    return word.length / 2;
}

static void add_line(struct keylog *keylog, struct slice line)
{
    static const char *const LABELS[] = {[SECRET_MASTER] = "CLIENT_RANDOM",
                                         [SECRET_CLIENT] = "CLIENT_TRAFFIC_SECRET_0",
                                         [SECRET_SERVER] = "SERVER_TRAFFIC_SECRET_0"};
    struct secret_name name = {0};
    uint8_t bytes[TLS_MAX_SECRET];

    line = slice_skip(line, slice_starts_with(line, TEXT_BYTE_ORDER_MARK) ? TEXT_BYTE_ORDER_MARK.length : 0);
    struct slice label = take_word(&line);
    while (name.kind < ARRAY_LENGTH(LABELS) && !slice_equals(label, slice_of(LABELS[name.kind])))
        name.kind++;
    if (name.kind == ARRAY_LENGTH(LABELS) ||
        read_hex(take_word(&line), name.random, TLS_RANDOM_SIZE) != TLS_RANDOM_SIZE)
        return;
    size_t length = read_hex(take_word(&line), bytes, sizeof bytes);
    struct secret *secret = length ? make_room(keylog, &name) : NULL;
    if (secret) {
        secret->length = (uint8_t)length;
        memcpy(secret->bytes, bytes, length);
    }
}

void keylog_add(struct keylog *keylog, struct slice lines)
{
    for (size_t end; lines.length; lines = slice_skip(lines, end + 1)) {
        end = ascii_find(lines, 0, "\r\n");
        add_line(keylog, slice_head(lines, end));
    }
}

/* A line with no end yet is taken as it is, and again when more of it has come. False at the file's end. */
static bool read_more(struct keylog *keylog)
{
    ssize_t length = read(keylog->descriptor, keylog->text + keylog->unended, sizeof keylog->text - keylog->unended);

    if (length <= 0)
        return false;
    struct slice text = {keylog->text, keylog->unended + (size_t)length};
    const char *last = memrchr(text.data, '\n', text.length);
    struct slice rest = last ? slice_skip(text, (size_t)(last + 1 - text.data)) : text;

    keylog_add(keylog, text);
    keylog->unended = rest.length < sizeof keylog->text ? rest.length : 0;
    memmove(keylog->text, rest.data, keylog->unended);
    return true;
}

static bool open_anew_if_replaced(struct keylog *keylog)
{
    struct stat named;
    struct stat opened;

    if (stat(keylog->path, &named) || fstat(keylog->descriptor, &opened) || !S_ISREG(named.st_mode) ||
        (named.st_ino == opened.st_ino && named.st_size >= lseek(keylog->descriptor, 0, SEEK_CUR)))
        return false;
    int descriptor = errand_open_input(keylog->path);
    if (descriptor < 0)
        return false;
    close(keylog->descriptor);
    keylog->descriptor = descriptor;
    keylog->unended = 0;
    return true;
}

bool keylog_follow(struct keylog *keylog, const char *path, struct error *error)
{
    struct stat status;

    keylog->path = path;
    keylog->descriptor = errand_open_input(path);
    if (keylog->descriptor < 0 || fstat(keylog->descriptor, &status))
        return error_set(error, "cannot read the key log %s: %m", path);
    if (S_ISDIR(status.st_mode))
        return error_set(error, "cannot read the key log %s: it is a directory", path);
    if (read_more(keylog) && !keylog->table.count)
        log_line("%s begins with no TLS secret; it should have lines such as `CLIENT_RANDOM ...`, in ASCII", path);
    return true;
}

struct slice keylog_find(struct keylog *keylog, enum secret_kind kind, const uint8_t random[TLS_RANDOM_SIZE])
{
    struct secret_name name = {.kind = (uint8_t)kind};
    const struct secret *secret;

    memcpy(name.random, random, sizeof name.random);
    /* A secret in a line with no end may be only the start of one. */
    while ((!(secret = find(keylog, &name)) || (keylog->unended && keylog->secrets.previous == &secret->by_age)) &&
           keylog->descriptor >= 0 && (read_more(keylog) || open_anew_if_replaced(keylog)))
        continue;
    return secret ? (struct slice){(const char *)secret->bytes, secret->length} : SLICE("");
}
