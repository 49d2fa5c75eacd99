/* Reads what a client sends: arrays of strings, and inline commands. */
#include "proto/redis/connection.h"
#include "proto/redis/transcript.h"

#include "base/macros.h"

enum outcome {
    GOES_ON,
    BROKEN,
    REPLICATION,
};

static void forget_request(struct redis_connection *connection, struct pool *pool)
{
    if (connection->request.keeps)
        kept_message_release(&connection->request.text, pool);
    connection->request = (struct redis_request){0};
}

static void lose_place(struct redis_connection *connection, struct pool *pool)
{
    forget_request(connection, pool);
    connection->readers[FROM_CLIENT] = (struct resp_reader){0};
    connection->guessing[FROM_CLIENT] = true;
}

static void lose(struct redis_connection *connection, struct parse_context *context, enum loss loss)
{
    lose_place(connection, context->pool);
    connection->skips_reply = false;
    pairing_lose_requests(&connection->pairing, context, loss);
    connection->reply.caused &= !pairing_is_drained(&connection->pairing);
}

static void begin_request(struct redis_connection *connection, struct parse_context *context, char first_byte)
{
    struct redis_request *request = &connection->request;

    request->begun = true;
    request->is_inline = first_byte != '*';
    request->start_ns = context->time_ns;
    request->keeps = context->messages.keep && connection->pairing.waiting.count < REDIS_MAX_KEPT;
    if (!request->keeps)
        return;
    kept_message_begin(&request->text, context, FROM_CLIENT, (struct slice){0}, 0);
    if (!context->messages.request_body && context->messages.response_body)
        request->text.body_cap = REDIS_KEPT_FOR_KEYS;
}

static bool is_hidden(const struct redis_request *request)
{
    return request->command && request->command->public_words && request->word_count > request->command->public_words;
}

static void begin_word(struct redis_request *request, struct pool *pool)
{
    bool hidden_already = is_hidden(request);

    request->word_count += request->word_count < UINT32_MAX;
    if (!request->keeps || hidden_already)
        return;
    if (request->word_count > 1)
        kept_message_append(&request->text, pool, SLICE(" "));
    transcript_begin_element(&request->text, pool, 1, '$');
    if (is_hidden(request))
        kept_message_append(&request->text, pool, TRANSCRIPT_HIDDEN);
}

/* NULL if nothing depends on the word that is being read. */
static struct redis_word *current_word(struct redis_request *request)
{
    if (request->command && !(request->command->traits & (REDIS_HAS_SUBCOMMAND | REDIS_STEERS_REPLIES)))
        return NULL;
    return request->word_count <= ARRAY_LENGTH(request->words) ? &request->words[request->word_count - 1] : NULL;
}

static void add_text(struct redis_request *request, struct pool *pool, struct slice text)
{
    struct redis_word *word = current_word(request);

    if (word)
        redis_word_append(word, text);
    if (request->command && request->command->traits & REDIS_WAITS)
        redis_patience_add_text(&request->patience, text);
    if (request->keeps && !is_hidden(request))
        transcript_add_text(&request->text, pool, text);
}

static void end_word(struct redis_request *request)
{
    if (!request->command)
        request->command = redis_command_find(&request->words[0]);
    else if (request->command->traits & REDIS_WAITS)
        redis_patience_end_argument(&request->patience, request->command);
}

static bool word_is(const struct redis_request *request, size_t index, const char *text)
{
    return !request->words[index].odd && !strcmp(request->words[index].text, text);
}

/* Follows CLIENT REPLY, and says whether the server will answer this command. */
static bool expects_reply(struct redis_connection *connection)
{
    const struct redis_request *request = &connection->request;
    bool skipped = connection->skips_reply;

    connection->skips_reply = false;
    if (request->command->traits & REDIS_STEERS_REPLIES) {
        bool sets_mode = request->word_count == 3 && word_is(request, 0, "CLIENT") && word_is(request, 1, "REPLY");

        if (word_is(request, 0, "RESET") || (sets_mode && word_is(request, 2, "ON")))
            skipped = connection->replies_off = false;
        connection->replies_off |= sets_mode && word_is(request, 2, "OFF");
        connection->skips_reply = sets_mode && word_is(request, 2, "SKIP");
    }
    return !skipped && !connection->replies_off && !connection->skips_reply;
}

/* Empty where the command's own name is its endpoint. */
static struct slice name_endpoint(const struct redis_request *request, char text[2 * REDIS_MAX_WORD + 1])
{
    const struct redis_word *words = request->words;
    bool subcommand = request->command->traits & REDIS_HAS_SUBCOMMAND && words[1].length && !words[1].odd;
    char *end = text;

    if (subcommand || (!request->command->name[0] && !words[0].odd))
        end = mempcpy(end, words[0].text, words[0].length);
    if (subcommand) {
        *end++ = ' ';
        end = mempcpy(end, words[1].text, words[1].length);
    }
    return (struct slice){text, (size_t)(end - text)};
}

static void queue_request(struct redis_connection *connection, struct parse_context *context)
{
    struct redis_request *request = &connection->request;
    const struct redis_command *command = request->command;
    struct pairing *pairing = &connection->pairing;
    char text[2 * REDIS_MAX_WORD + 1];
    struct request added = {.start_ns = request->start_ns,
                            .name = name_endpoint(request, text),
                            .patience_ms = request->patience.ms,
                            .quiet = command->traits & REDIS_LEAVES};

    /* The server's reader began in the middle of something, and what it waits for may never come. */
    if (connection->guessing[FROM_SERVER] && connection->readers[FROM_SERVER].begun && !connection->reply.caused)
        redis_replies_lose(connection, context, LOSS_BAD_BYTES);

    const struct exchange *last = pairing->waiting.last;
    bool plain = !request->keeps && !added.name.length && !(command->traits & (REDIS_CONFIRMED | REDIS_WAITS));
    if (plain && redis_command_of(last) == command && last->start_ns == added.start_ns && !last->name_length &&
        pairing_repeat(pairing))
        return;
    struct redis_exchange *own = (struct redis_exchange *)pairing_add(pairing, context, &added);
    if (!own)
        return;
    own->command = command;
    if (command->traits & REDIS_CONFIRMED)
        own->exchange.tag = (request->word_count - 1) & ~REDIS_NAME_REFUSED;
    if (request->keeps)
        exchange_adopt_message(&own->exchange, context, FROM_CLIENT, &request->text);
}

/* After a loss, the rest of a value can pass for an inline command. */
static bool is_credible(const struct redis_connection *connection)
{
    const struct redis_request *request = &connection->request;

    if (!request->is_inline)
        return !request->words[0].odd;
    return request->command->name[0] && redis_command_takes(request->command, request->word_count) &&
           (connection->sends_inline || !connection->sends_arrays);
}

static enum outcome end_request(struct redis_connection *connection, struct parse_context *context)
{
    struct redis_request *request = &connection->request;

    if (request->command) { /* the server ignores an empty one */
        if (connection->guessing[FROM_CLIENT] && !is_credible(connection))
            return BROKEN;
        if (request->command->traits & REDIS_STEERS_REPLIES && word_is(request, 0, "REPLCONF") &&
            (word_is(request, 1, "ACK") || word_is(request, 1, "GETACK")))
            return REPLICATION;
        connection->guessing[FROM_CLIENT] = false;
        *(request->is_inline ? &connection->sends_inline : &connection->sends_arrays) = true;
        kept_message_end(&request->text);
        if (expects_reply(connection))
            queue_request(connection, context);
        else
            pairing_add_one_way(
                &connection->pairing, context,
                &(struct request){.start_ns = request->start_ns,
                                  .name = request->command->name[0] ? slice_of(request->command->name) : UNKNOWN_NAME});
    }
    forget_request(connection, context->pool);
    return GOES_ON;
}

static enum outcome take_token(struct redis_connection *connection, struct parse_context *context,
                               const struct resp_token *token)
{
    struct redis_request *request = &connection->request;

    if (token->depth) {
        if (token->type != '$')
            return BROKEN;
        if (token->opens)
            begin_word(request, context->pool);
        add_text(request, context->pool, token->text);
        if (token->opens && !token->length && request->keeps && !is_hidden(request))
            kept_message_append(&request->text, context->pool, SLICE("\"\""));
        if (token->ends)
            end_word(request);
    }
    return token->ends_message ? end_request(connection, context) : GOES_ON;
}

static void take_inline_byte(struct redis_request *request, struct pool *pool, char byte)
{
    bool literal = request->escaped;

    request->escaped = !literal && request->quote && byte == '\\';
    if (byte == '\n' || (!request->quote && (byte == ' ' || byte == '\t' || byte == '\r'))) {
        if (request->in_word)
            end_word(request);
        request->in_word = false;
        return;
    }
    if (!request->in_word)
        begin_word(request, pool);
    request->in_word = true;
    if (!literal && request->quote && byte == request->quote)
        request->quote = '\0';
    else if (!request->quote && (byte == '"' || byte == '\''))
        request->quote = byte;
    else
        add_text(request, pool, (struct slice){&byte, 1});
}

static enum outcome read_some(struct redis_connection *connection, struct parse_context *context, struct slice *bytes)
{
    struct resp_token token;
    char byte = bytes->data[0];

    if (!connection->request.begun)
        begin_request(connection, context, byte);
    if (connection->request.is_inline) {
        *bytes = slice_skip(*bytes, 1);
        take_inline_byte(&connection->request, context->pool, byte);
        if (byte == '\n')
            return end_request(connection, context);
        return connection->guessing[FROM_CLIENT] && connection->request.words[0].odd ? BROKEN : GOES_ON;
    }
    enum resp_result result = resp_read(&connection->readers[FROM_CLIENT], bytes, &token);
    if (result == RESP_TOKEN)
        return take_token(connection, context, &token);
    return result == RESP_BAD ? BROKEN : GOES_ON;
}

enum parse_result redis_requests_feed(struct redis_connection *connection, struct parse_context *context,
                                      struct slice bytes)
{
    enum outcome outcome = GOES_ON;

    pairing_note_segment(&connection->pairing);
    while (bytes.length && outcome == GOES_ON)
        outcome = read_some(connection, context, &bytes);
    if (outcome == BROKEN) {
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, !connection->guessing[FROM_CLIENT]);
        lose(connection, context, LOSS_BAD_BYTES);
    }
    return outcome == REPLICATION ? PARSE_OPAQUE : PARSE_OK;
}

enum parse_result redis_requests_gap(struct redis_connection *connection, struct parse_context *context,
                                     uint64_t length)
{
    struct redis_request *request = &connection->request;
    struct resp_token token;

    /* Without its name, nothing says which of a command's words are secret. */
    if (request->command && resp_skip(&connection->readers[FROM_CLIENT], length, &token)) {
        struct redis_word *word = current_word(request);

        if (word)
            word->odd = true;
        kept_message_skip(&request->text, length);
        /* Two gaps come in no known order, so the other one may have held this command's reply. */
        if (!(token.ends_message && request->replies_lost) && take_token(connection, context, &token) == GOES_ON)
            return PARSE_OK;
    }
    lose(connection, context, LOSS_GAP);
    return PARSE_LOST;
}

void redis_requests_cut_short(struct redis_connection *connection, struct parse_context *context)
{
    if (!connection->request.command)
        return;
    queue_request(connection, context);
    lose_place(connection, context->pool);
}
