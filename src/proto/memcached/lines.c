#include "proto/memcached/lines.h"

#include "base/ascii.h"
#include "base/hash.h"
#include "base/macros.h"
#include "proto/memcached/connection.h"

#define ANY_KIND (~0U)
#define META_KINDS (KIND_META_GET | KIND_META_CHANGE)

/* In `words`, k is a key, n a number, and v the length of the value that follows the line. Further words may follow. */
static const struct {
    const char *name;
    enum command_kind kind;
    const char *words;
} COMMANDS[] = {
    /* clang-format off */
    {"get", KIND_FETCH, "k"}, {"gets", KIND_FETCH, "k"}, {"gat", KIND_FETCH, "nk"}, {"gats", KIND_FETCH, "nk"},
    {"set", KIND_STORE, "knnv"}, {"add", KIND_STORE, "knnv"}, {"replace", KIND_STORE, "knnv"},
    {"append", KIND_STORE, "knnv"}, {"prepend", KIND_STORE, "knnv"}, {"cas", KIND_STORE, "knnvn"},
    {"delete", KIND_DELETE, "k"}, {"incr", KIND_COUNT, "kn"}, {"decr", KIND_COUNT, "kn"}, {"touch", KIND_TOUCH, "kn"},
    {"mg", KIND_META_GET, "k"}, {"ms", KIND_META_CHANGE, "kv"}, {"md", KIND_META_CHANGE, "k"},
    {"ma", KIND_META_CHANGE, "k"}, {"mn", KIND_META_OTHER, ""}, {"me", KIND_META_OTHER, "k"},
    {"stats", KIND_ADMIN, ""}, {"version", KIND_ADMIN, ""}, {"flush_all", KIND_ADMIN, ""},
    {"verbosity", KIND_ADMIN, "n"}, {"slabs", KIND_ADMIN, "k"}, {"lru", KIND_ADMIN, "k"},
    {"lru_crawler", KIND_ADMIN, "k"}, {"cache_memlimit", KIND_ADMIN, "n"}, {"extstore", KIND_ADMIN, "k"},
    {"refresh_certs", KIND_ADMIN, ""}, {"watch", KIND_ADMIN, ""}, {"quit", KIND_LEAVE, ""}, {"shutdown", KIND_LEAVE, ""},
    /* clang-format on */
};

static const struct {
    const char *word;
    const char *status; /* NULL if it is the word */
    unsigned kinds;
    unsigned silenced; /* the kinds for which the flag `q` holds it back */
    const char *words;
    bool continues;
} REPLIES[] = {
    {"VALUE", "HIT", KIND_FETCH, 0, "knv", true},
    {"END", "MISS", KIND_FETCH | KIND_ADMIN, 0, "", false},
    {"STORED", NULL, KIND_STORE, 0, "", false},
    {"NOT_STORED", NULL, KIND_STORE, 0, "", false},
    {"EXISTS", NULL, KIND_STORE, 0, "", false},
    {"NOT_FOUND", NULL, KIND_STORE | KIND_DELETE | KIND_COUNT | KIND_TOUCH, 0, "", false},
    {"DELETED", NULL, KIND_DELETE, 0, "", false},
    {"TOUCHED", NULL, KIND_TOUCH, 0, "", false},
    {"VA", NULL, META_KINDS, 0, "v", false},
    {"HD", NULL, META_KINDS, KIND_META_CHANGE, "", false},
    {"EN", NULL, KIND_META_GET | KIND_META_OTHER | KIND_ADMIN, KIND_META_GET, "", false},
    {"NS", NULL, KIND_META_CHANGE, 0, "", false},
    {"EX", NULL, KIND_META_CHANGE, 0, "", false},
    {"NF", NULL, KIND_META_CHANGE, 0, "", false},
    {"MN", NULL, KIND_META_OTHER, 0, "", false},
    {"ME", NULL, KIND_META_OTHER, 0, "k", false},
    {"OK", NULL, KIND_ADMIN, 0, "", false},
    {"RESET", "OK", KIND_ADMIN, 0, "", false},
    {"VERSION", "OK", KIND_ADMIN, 0, "k", false},
    {"STAT", "OK", KIND_ADMIN, 0, "k", true},
    {"ITEM", "OK", KIND_ADMIN, 0, "k", true},
    {"PREFIX", "OK", KIND_ADMIN, 0, "k", true},
    {"ERROR", NULL, ANY_KIND, 0, "", false},
    {"CLIENT_ERROR", NULL, ANY_KIND, 0, "k", false},
    {"SERVER_ERROR", NULL, ANY_KIND, 0, "k", false},
};

static struct slice take_word(struct slice *line)
{
    size_t start = ascii_skip(*line, 0, " ");
    struct slice word = ascii_between(*line, start, ascii_find(*line, start, " "));

    *line = slice_skip(*line, start + word.length);
    return word;
}

static bool is_number(struct slice word)
{
    return word.length && ascii_skip(word, word.data[0] == '-', ASCII_DIGITS) == word.length;
}

/* Takes the words that `pattern` describes. A server that refuses a line reads no value behind it. */
static bool take_words(struct slice *line, const char *pattern, uint32_t *value_length)
{
    uint32_t length = 0;

    for (; *pattern; pattern++) {
        struct slice word = take_word(line);

        if (*pattern == 'k' ? !word.length || word.length > MEMCACHED_MAX_KEY : !is_number(word))
            return false;
        if (*pattern != 'v')
            continue;
        if (word.length > strlen("999999999") || word.data[0] == '-')
            return false;
        for (size_t at = 0; at < word.length; at++)
            length = length * 10 + (uint32_t)(word.data[at] - '0');
        length += strlen("\r\n");
    }
    *value_length = length;
    return true;
}

static uint32_t hash_flag(char flag, struct slice token)
{
    return (uint32_t)hash_bytes((uint8_t)flag, token.data, token.length) | 1;
}

struct command_line command_line_parse(struct slice line)
{
    struct command_line command = {.name = UNKNOWN_NAME, .kind = KIND_UNKNOWN};
    struct slice name = take_word(&line);
    struct slice arguments = line;

    for (size_t index = 0; index < ARRAY_LENGTH(COMMANDS) && command.kind == KIND_UNKNOWN; index++) {
        if (!slice_equals(name, slice_of(COMMANDS[index].name)))
            continue;
        command.name = slice_of(COMMANDS[index].name);
        command.kind = COMMANDS[index].kind;
        command.well_formed = take_words(&line, COMMANDS[index].words, &command.value_length);
    }
    command.quiet = command.kind == KIND_LEAVE;
    for (struct slice word; command.well_formed && command.kind != KIND_FETCH && (word = take_word(&line)).length;) {
        if (!(command.kind & META_KINDS))
            command.no_reply = slice_equals(word, SLICE("noreply"));
        else if (word.data[0] == 'q')
            command.quiet = true;
        else if (word.data[0] == 'O')
            command.echo = hash_flag('O', slice_skip(word, 1));
        else if (word.data[0] == 'k' && !command.echo)
            command.echo = hash_flag('k', take_word(&arguments));
    }
    return command;
}

bool command_line_may_begin(struct slice bytes)
{
    struct slice word = slice_head(bytes, ascii_find(bytes, 0, " \r"));

    for (size_t index = 0; index < ARRAY_LENGTH(COMMANDS); index++) {
        struct slice name = slice_of(COMMANDS[index].name);

        if (word.length < bytes.length ? slice_equals(name, word) : slice_starts_with(name, word))
            return true;
    }
    return false;
}

bool reply_line_parse(struct slice line, struct reply_line *reply)
{
    struct slice word = take_word(&line);
    size_t index = 0;

    *reply = (struct reply_line){.status = SLICE("OK"), .kinds = KIND_COUNT};
    if (is_number(word))
        return !take_word(&line).length;
    while (index < ARRAY_LENGTH(REPLIES) && !slice_equals(word, slice_of(REPLIES[index].word)))
        index++;
    if (index == ARRAY_LENGTH(REPLIES))
        return false;
    reply->status = slice_of(REPLIES[index].status ? REPLIES[index].status : REPLIES[index].word);
    reply->kinds = REPLIES[index].kinds;
    reply->quiet_kinds = reply->kinds & ~REPLIES[index].silenced;
    reply->continues = REPLIES[index].continues;
    reply->error = reply->kinds == ANY_KIND;
    if (!take_words(&line, REPLIES[index].words, &reply->value_length))
        return false;
    while (reply->kinds & META_KINDS && (word = take_word(&line)).length) {
        if (word.data[0] == 'O' || word.data[0] == 'k')
            reply->echoes[word.data[0] == 'k'] = hash_flag(word.data[0], slice_skip(word, 1));
    }
    return true;
}
