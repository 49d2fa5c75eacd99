#include "proto/redis/transcript.h"

#include "base/macros.h"

/* The length of the printable character at the start, or 0. */
static size_t character_length(struct slice text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    uint8_t first = bytes[0];

    if (first < 0x80)
        return (first >= ' ' && first != 0x7f) || first == '\n' || first == '\r' || first == '\t';
    size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    if (first < 0xc2 || first > 0xf4 || text.length < length)
        return 0;
    for (size_t index = 1; index < length; index++) {
        if ((bytes[index] & 0xc0) != 0x80)
            return 0;
    }
    bool overlong = (first == 0xe0 && bytes[1] < 0xa0) || (first == 0xf0 && bytes[1] < 0x90);
    bool no_character = (first == 0xed && bytes[1] >= 0xa0) || (first == 0xf4 && bytes[1] >= 0x90);
    return overlong || no_character ? 0 : length;
}

void transcript_begin_element(struct kept_message *kept, struct pool *pool, uint8_t depth, char type)
{
    struct transcript_element element = {(uint32_t)kept->bytes.length, (uint32_t)kept->bytes.length, depth, type};

    /* What is not listed could not be hidden, so it is not kept. */
    kept->wants_body =
        kept->wants_body && buffer_append(&kept->notes, pool, (struct slice){(const char *)&element, sizeof element});
}

static void extend_element(struct kept_message *kept)
{
    if (kept->notes.length)
        ((struct transcript_element *)(void *)(kept->notes.data + kept->notes.length))[-1].end =
            (uint32_t)kept->bytes.length;
}

void transcript_add_text(struct kept_message *kept, struct pool *pool, struct slice text)
{
    static const char DIGITS[] = "0123456789abcdef";

    while (text.length && kept->wants_body) {
        size_t plain = 0;

        for (size_t step = 1; step && plain < text.length && plain <= kept->body_cap; plain += step)
            step = character_length(slice_skip(text, plain));
        uint8_t byte = (uint8_t)text.data[0];
        char escape[] = {'\\', 'x', DIGITS[byte >> 4], DIGITS[byte & 0xf]};
        kept_message_append(kept, pool, plain ? slice_head(text, plain) : (struct slice){escape, sizeof escape});
        extend_element(kept);
        text = slice_skip(text, MAX(plain, 1));
    }
    kept_message_skip(kept, text.length);
}

static struct slice bracket(char type, bool closing)
{
    return (struct slice){(type == '%' || type == '|' ? "{}" : "[]") + closing, 1};
}

void transcript_add_token(struct kept_message *kept, struct pool *pool, const struct resp_reader *reader,
                          const struct resp_token *token, bool *after_opening)
{
    bool aggregate = resp_is_aggregate(token->type);

    if (token->opens) {
        if (!*after_opening)
            kept_message_append(kept, pool, token->is_value ? SLICE(": ") : SLICE(", "));
        *after_opening = (aggregate && !token->ends) || token->type == '.';
        if (token->depth || token->type == '$' || token->type == '=')
            transcript_begin_element(kept, pool, token->depth, token->type);
        if (aggregate)
            kept_message_append(kept, pool, bracket(token->type, false));
        if (aggregate && token->ends)
            kept_message_append(kept, pool, bracket(token->type, true));
        if (token->type == '_')
            kept_message_append(kept, pool, SLICE("(nil)"));
    }
    transcript_add_text(kept, pool, token->text);
    for (size_t closed = 1; closed <= token->closed; closed++) {
        kept_message_append(kept, pool, bracket(reader->levels[token->depth - closed].type, true));
        *after_opening = false;
    }
}

void transcript_hide(struct kept_message *kept, struct pool *pool, size_t length)
{
    kept->body_size = kept->bytes.length = MIN(length, kept->bytes.length);
    kept->notes.length = 0;
    kept->wants_body = true;
    kept_message_append(kept, pool, TRANSCRIPT_HIDDEN);
}

void transcript_hide_quotation(struct kept_message *kept, struct pool *pool)
{
    for (size_t at = 0; at < kept->bytes.length; at++) {
        char byte = kept->bytes.data[at];

        if (byte == '\'' || byte == '`' || byte == '"' || byte == ':') {
            transcript_hide(kept, pool, at);
            return;
        }
    }
}
