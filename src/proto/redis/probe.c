/* Recognises Redis by a command, or by one of the few things that only its server says. `+OK` and `-ERR` are not
 * among those: POP3 and NATS say them too. */
#include "proto/redis/probe.h"

#include "base/macros.h"
#include "proto/redis/connection.h"

static enum probe_result probe_server(const struct probe_input *input)
{
    const struct slice refusals[] = {SLICE("-DENIED Redis "), SLICE("-ERR max number of clients")};
    const struct slice messages[] = {
        SLICE("+PONG\r\n"),
        SLICE("*3\r\n$7\r\nmessage\r\n"),
        SLICE("*4\r\n$8\r\npmessage\r\n"),
        SLICE("*3\r\n$8\r\nsmessage\r\n"),
        SLICE(">3\r\n$7\r\nmessage\r\n"),
        SLICE(">4\r\n$8\r\npmessage\r\n"),
        SLICE(">3\r\n$8\r\nsmessage\r\n"),
        SLICE(">2\r\n$10\r\ninvalidate\r\n"),
    };
    const struct slice *openings = input->stream_start ? refusals : messages;
    size_t count = input->stream_start ? ARRAY_LENGTH(refusals) : ARRAY_LENGTH(messages);
    enum probe_result result = PROBE_NO;

    for (size_t index = 0; index < count; index++) {
        if (slice_starts_with(input->head, openings[index]))
            return PROBE_FROM_SERVER;
        if (slice_starts_with(openings[index], input->head))
            result = PROBE_MORE;
    }
    if (!input->stream_start && input->head.data[0] == '+' && redis_is_monitor_line(slice_skip(input->head, 1)))
        return PROBE_FROM_SERVER;
    return result;
}

/* In mid-stream an array may as well be a reply, so it must be a command that could succeed. */
static bool is_command(const struct redis_word *name, uint64_t words)
{
    const struct redis_command *command = redis_command_find(name);
    const char *const modules[] = {"JSON.", "FT.", "TS.", "BF.", "CF.", "CMS.", "TOPK.", "TDIGEST.", "GRAPH."};

    for (size_t index = 0; index < ARRAY_LENGTH(modules); index++) {
        if (slice_starts_with(slice_of(name->text), slice_of(modules[index])))
            return true;
    }
    return command->name[0] && redis_command_takes(command, words);
}

static enum probe_result probe_array(struct slice head, bool stream_start)
{
    struct resp_reader reader = {0};
    struct resp_token token = {0};
    struct redis_word name = {0};
    uint64_t words = 0;
    bool named = false;

    while (!token.ends_message) {
        enum resp_result result = resp_read(&reader, &head, &token);

        if (result == RESP_MORE)
            return named ? PROBE_FROM_CLIENT : PROBE_MORE;
        if (result == RESP_BAD || (token.depth && token.type != '$'))
            return PROBE_NO;
        if (!token.depth)
            words = token.length;
        if (named || !token.depth)
            continue;
        redis_word_append(&name, token.text);
        named = token.ends;
        if (name.odd || (named && (!name.length || !(stream_start || is_command(&name, words)))))
            return PROBE_NO;
    }
    return named ? PROBE_FROM_CLIENT : PROBE_NO;
}

static struct slice next_word(struct slice *line)
{
    while (line->length && line->data[0] == ' ')
        *line = slice_skip(*line, 1);
    const char *space = memchr(line->data, ' ', line->length);
    struct slice word = slice_head(*line, space ? (size_t)(space - line->data) : line->length);

    *line = slice_skip(*line, word.length);
    return word;
}

/* Other protocols' first lines that are commands in Redis too. */
static bool is_foreign(struct slice name, struct slice arguments, size_t words)
{
    struct slice first = next_word(&arguments);
    struct slice second = next_word(&arguments);
    bool number_second = second.length && second.data[0] >= '0' && second.data[0] <= '9';

    if (slice_equals(name, SLICE("set"))) /* memcached: key, flags, lifetime, length */
        return words >= 5 && number_second && arguments.length > 1 && arguments.data[1] <= '9';
    if (slice_equals_folded(name, SLICE("HELLO")))
        return !slice_equals(first, SLICE("2")) && !slice_equals(first, SLICE("3"));
    return slice_equals(name, SLICE("touch")) || slice_equals(name, SLICE("watch")) ||
           slice_equals(name, SLICE("quit")) || slice_starts_with(first, SLICE("/")) ||
           slice_starts_with(first, SLICE("{")) || slice_starts_with(second, SLICE("SIP/")) ||
           slice_starts_with(second, SLICE("HTTP/"));
}

static enum probe_result probe_inline(struct slice head, bool stream_start)
{
    struct redis_word name = {0};
    struct slice line = slice_head(head, 0);

    for (; line.length < head.length && head.data[line.length] != '\n' && head.data[line.length] != '\r';
         line.length++) {
        if ((uint8_t)head.data[line.length] < ' ')
            return PROBE_NO;
    }
    struct slice arguments = line;
    struct slice first = next_word(&arguments);
    bool whole = line.length < head.length;

    redis_word_append(&name, first);
    if (name.odd || !name.length || first.data != head.data)
        return PROBE_NO;
    if (!whole && !arguments.length)
        return PROBE_MORE;
    const struct redis_command *command = redis_command_find(&name);
    if (!command->name[0])
        return PROBE_NO;
    if (!stream_start && (command->traits & REDIS_COMMON_WORD || !slice_equals(first, slice_of(command->name))))
        return PROBE_NO;
    if (!whole)
        return PROBE_MORE;

    size_t words = 1;
    for (struct slice rest = arguments; next_word(&rest).length;)
        words++;
    bool quoted = memchr(line.data, '"', line.length) || memchr(line.data, '\'', line.length);
    /* In mid-stream a lone word may be the name within an array. */
    if (!(quoted || redis_command_takes(command, words)) || is_foreign(first, arguments, words) ||
        (!stream_start && words == 1))
        return PROBE_NO;
    /* Only the reply tells this from memcached, so leave the decision to what follows. */
    return slice_equals(first, SLICE("get")) ? PROBE_MORE : PROBE_FROM_CLIENT;
}

enum probe_result redis_probe(const struct probe_input *input)
{
    struct slice head = slice_head(input->head, PROBE_MAX_BYTES);

    if (input->transport == TRANSPORT_UDP)
        return PROBE_NO;
    if (!head.length)
        return PROBE_MORE;
    enum probe_result result = probe_server(input);
    if (result == PROBE_NO)
        result = head.data[0] == '*' ? probe_array(head, input->stream_start) : probe_inline(head, input->stream_start);
    return result == PROBE_MORE && head.length == PROBE_MAX_BYTES ? PROBE_NO : result;
}
