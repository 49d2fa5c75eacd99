#include "proto/redis/secrets.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "base/macros.h"
#include "proto/redis/transcript.h"
#include "redact/redact.h"
#include "redact/wording.h"

#define MAX_KEY 256 /* of which names are read */

/* Where a command has its values. In any that is not listed, they follow its key, and a name may be among them. */
enum form {
    FORM_OTHER,
    FORM_PASSWORD, /* the command itself may carry one */
    FORM_LISTS,    /* it has no value, and its reply only names */
    FORM_READS,    /* it has no value */
    FORM_GETS,     /* its reply has a value for each argument from `first` on */
    FORM_HASH,     /* its reply has fields and values in turn */
    FORM_SETS,     /* the argument `first` is the value of its key */
    FORM_PAIRS,    /* names and values in turn, from `first` on */
    FORM_SCRIPT,   /* a script, a count of keys, those keys, and values */
};

struct usage {
    const char *commands; /* each with a space on both sides */
    enum form form;
    size_t first;
};

static const struct usage USAGES[] = {
    {" GET GETDEL GETEX GETRANGE HGET HGETDEL HGETEX HVALS HDEL HEXISTS DEL UNLINK EXISTS TOUCH WATCH RENAME RENAMENX"
     " COPY EXPIRE EXPIREAT PEXPIRE PEXPIREAT INCRBY DECRBY HINCRBY LRANGE LINDEX LTRIM LPOP RPOP BLPOP BRPOP ZRANGE"
     " ZREVRANGE ZRANGEBYSCORE ZREMRANGEBYSCORE XRANGE XREVRANGE XREAD XREADGROUP JSON.GET ",
     FORM_READS, 0},
    {" SET SETNX GETSET APPEND ", FORM_SETS, 2},
    {" SETEX PSETEX SETRANGE ", FORM_SETS, 3},
    {" HSET HMSET HSETNX ", FORM_PAIRS, 2},
    {" MSET MSETNX ", FORM_PAIRS, 1},
    {" HMGET ", FORM_GETS, 2},
    {" MGET ", FORM_GETS, 1},
    {" HGETALL ", FORM_HASH, 0},
    {" KEYS SCAN HKEYS SUBSCRIBE PSUBSCRIBE UNSUBSCRIBE PUNSUBSCRIBE COMMAND ", FORM_LISTS, 0},
    {" EVAL EVALSHA EVAL_RO EVALSHA_RO FCALL FCALL_RO ", FORM_SCRIPT, 0},
    {" AUTH HELLO MIGRATE ACL CONFIG ", FORM_PASSWORD, 0},
};

/* Copies a message element by element. */
struct rewrite {
    struct redactor *redactor;
    const struct message *message;
    struct buffer *output;
    struct pool *pool;
    size_t copied;
    bool out_of_memory;
};

static struct usage usage_of(struct slice command)
{
    char wanted[32] = " ";

    command = slice_head(command, MIN(ascii_find(command, 0, " "), sizeof wanted - 3));
    for (size_t at = 0; at < command.length; at++)
        wanted[at + 1] = (char)(ascii_is_lower(command.data[at]) ? command.data[at] - 0x20 : command.data[at]);
    wanted[command.length + 1] = ' ';
    for (size_t index = 0; index < ARRAY_LENGTH(USAGES); index++) {
        if (strstr(USAGES[index].commands, wanted))
            return USAGES[index];
    }
    return (struct usage){0};
}

/* Any part of a key may name the secret: `user:7:password`, `session:8f3a`, `reset_token_8f3a9c`. */
static bool is_secret_key(const struct redactor *redactor, struct slice key)
{
    key = slice_head(key, MAX_KEY);
    if (ascii_find(key, 0, "\"" ASCII_SPACES) < key.length)
        return false;
    for (size_t at = 0; at < key.length; at++) {
        bool ends_name = ascii_is_one_of(key.data[at], ":/|#{}") ||
                         (ascii_is_one_of(key.data[at], "._-") && !wording_is_plain(slice_skip(key, at + 1)));
        if (ends_name && redactor_is_secret(redactor, slice_head(key, at)))
            return true;
    }
    return redactor_is_secret(redactor, key);
}

/* Whether the command's argument `index` is a secret name, or may be since it was not kept. */
static bool names_secret(const struct redactor *redactor, const struct message *request, size_t index)
{
    if (index + request->truncated >= transcript_count(request))
        return request->truncated;
    return is_secret_key(redactor, transcript_text(request, transcript_element(request, index)));
}

static void append(struct rewrite *rewrite, struct slice bytes)
{
    rewrite->out_of_memory |= !buffer_append(rewrite->output, rewrite->pool, bytes);
}

/* An element that holds pairs of its own is redacted here, where its end is known. */
static void rewrite_element(struct rewrite *rewrite, struct transcript_element element, bool secret)
{
    struct slice text = transcript_text(rewrite->message, element);

    if (!text.length || (!secret && ascii_find(text, 0, ":=<") == text.length))
        return;
    append(rewrite, ascii_between(rewrite->message->body, rewrite->copied, element.start));
    append(rewrite, secret ? REDACTED : redactor_apply(rewrite->redactor, REDACT_BODY, text));
    rewrite->copied = element.end;
}

static size_t count_of_keys(const struct message *request)
{
    char digits[8] = "";
    struct slice text = transcript_text(request, transcript_element(request, 2));

    memcpy(digits, text.data, MIN(text.length, sizeof digits - 1));
    return strtoul(digits, NULL, 10);
}

static void rewrite_command(struct rewrite *rewrite, struct usage usage)
{
    const struct message *request = rewrite->message;
    size_t count = transcript_count(request);
    size_t last_key = usage.form == FORM_SCRIPT && count > 2 ? 2 + count_of_keys(request) : 1;
    bool secret_key = false;

    for (size_t index = 1; index < count; index++) {
        bool secret = false;

        if (index <= last_key)
            secret_key |= usage.first != 1 && names_secret(rewrite->redactor, request, index);
        else if (usage.form == FORM_SETS)
            secret = secret_key && index == usage.first;
        else if (usage.form == FORM_OTHER || usage.form == FORM_SCRIPT ||
                 (usage.form == FORM_PAIRS && (index - usage.first) % 2))
            secret = secret_key || names_secret(rewrite->redactor, request, index - 1);
        rewrite_element(rewrite, transcript_element(request, index), secret);
    }
}

static bool names_any_secret(const struct redactor *redactor, const struct message *request)
{
    for (size_t index = 1; index < transcript_count(request); index++) {
        if (names_secret(redactor, request, index))
            return true;
    }
    return request->truncated;
}

/* Takes the next of the commands that EXEC runs. One that is missing may have named anything. */
static bool take_queued(const struct redactor *redactor, struct slice *queued)
{
    size_t end = ascii_search(*queued, 0, SLICE("\0"));
    struct slice words = slice_head(*queued, end);
    bool secret = !words.length;

    *queued = slice_skip(*queued, end + 1);
    for (size_t at = ascii_find(words, 0, " "); at < words.length && !secret; at = end) {
        end = ascii_find(words, at + 1, " ");
        secret = is_secret_key(redactor, ascii_between(words, at + 1, end));
    }
    return secret;
}

/* Only strings are hidden: a status, a count or an error tells what happened. */
static void rewrite_reply(struct rewrite *rewrite, const struct call *call, struct usage usage)
{
    const struct redactor *redactor = rewrite->redactor;
    const struct message *reply = rewrite->message;
    bool is_exec = slice_equals(call->method, SLICE("EXEC"));
    struct slice queued = call->request->notes;
    bool all_secret = usage.form == FORM_GETS ? usage.first > 1 && names_secret(redactor, call->request, 1)
                                              : !is_exec && names_any_secret(redactor, call->request);
    struct transcript_element previous = {0};
    size_t items = 0; /* of the outermost aggregate, so far */

    for (size_t index = 0; index < transcript_count(reply); index++) {
        struct transcript_element element = transcript_element(reply, index);
        bool is_item = element.depth == 1 && element.type != '|';
        bool secret = false;

        items += is_item;
        if (is_exec && is_item)
            all_secret = take_queued(redactor, &queued);
        if (usage.form == FORM_GETS)
            secret = all_secret || names_secret(redactor, call->request, usage.first + items - 1);
        else if (usage.form != FORM_LISTS && !(usage.form == FORM_HASH && is_item && items % 2))
            secret = all_secret ||
                     (previous.depth == element.depth && is_secret_key(redactor, transcript_text(reply, previous)));
        if (element.type == '$' || element.type == '=')
            rewrite_element(rewrite, element, secret);
        previous = element;
    }
}

struct slice redis_redact(const struct call *call, enum direction from, struct redactor *redactor,
                          struct buffer *output, struct pool *pool)
{
    const struct message *message = from == FROM_CLIENT ? call->request : call->response;
    struct rewrite rewrite = {.redactor = redactor, .message = message, .output = output, .pool = pool};
    struct usage usage = usage_of(call->method);

    if (from == FROM_CLIENT && usage.form == FORM_PASSWORD)
        return REDACTED;
    /* The parser has hidden what the replies to those commands can give away. */
    if (from == FROM_SERVER && usage.form == FORM_PASSWORD)
        return message->body;
    if (from == FROM_SERVER)
        rewrite_reply(&rewrite, call, usage);
    else if (!slice_equals(call->method, SLICE("EXEC")))
        rewrite_command(&rewrite, usage);
    append(&rewrite, slice_skip(message->body, rewrite.copied));
    return rewrite.out_of_memory ? REDACTED : buffer_slice(output);
}
