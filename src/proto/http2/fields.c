#include "proto/http2/fields.h"

#define GRPC_CONTENT_TYPE SLICE("application/grpc")

static struct slice copy_value(char *place, size_t cap, struct slice value)
{
    value = slice_head(value, cap);
    if (value.length)
        memcpy(place, value.data, value.length);
    return (struct slice){place, value.length};
}

/* -1 unless it is one to three digits. */
static int parse_code(struct slice text)
{
    int code = 0;

    if (!text.length || text.length > 3)
        return -1;
    for (size_t at = 0; at < text.length; at++) {
        if (text.data[at] < '0' || text.data[at] > '9')
            return -1;
        code = code * 10 + text.data[at] - '0';
    }
    return code;
}

/* gRPC-Web is not meant: it has no trailers. */
static bool is_grpc_type(struct slice type)
{
    struct slice rest = slice_skip(type, GRPC_CONTENT_TYPE.length);

    return slice_equals_folded(slice_head(type, GRPC_CONTENT_TYPE.length), GRPC_CONTENT_TYPE) &&
           (!rest.length || rest.data[0] == '+' || rest.data[0] == ';');
}

static void take_pseudo_field(struct http2_fields *fields, struct http2_field_text *text, struct counters *counters,
                              const struct hpack_field *field)
{
    fields->has_pseudo = true;
    if (slice_equals(field->name, SLICE(":status"))) {
        int status = parse_code(field->value);
        fields->status = status >= 100 ? status : 0;
    } else if (slice_equals(field->name, SLICE(":method"))) {
        fields->method = copy_value(text->method, sizeof text->method, field->value);
    } else if (slice_equals(field->name, SLICE(":authority"))) {
        fields->authority = copy_value(text->authority, sizeof text->authority, field->value);
    } else if (slice_equals(field->name, SLICE(":path"))) {
        fields->path = copy_value(text->path, sizeof text->path, field->value);
        if (fields->path.length < field->value.length)
            counters_hit_limit(counters, LIMIT_HTTP2_HEADER_BYTES, 1);
    }
}

static void take_field(struct http2_fields *fields, const struct hpack_field *field)
{
    if (slice_equals(field->name, SLICE("content-type")))
        fields->content = is_grpc_type(field->value) ? CONTENT_GRPC : CONTENT_OTHER;
    else if (slice_equals(field->name, SLICE("grpc-status")))
        fields->grpc_status = parse_code(field->value);
}

/* HPACK can carry any byte, so those that would end the name or begin another line are replaced.
 * False if there is no room. */
static bool add_line(struct buffer *lines, struct pool *pool, struct slice name, struct slice value)
{
    size_t length = name.length + value.length + 3;

    if (lines->length + length > HTTP2_MAX_LINES || !buffer_reserve(lines, pool, MAX(length, 256)))
        return false;
    char *end = lines->data + lines->length;
    for (size_t at = 0; at < name.length; at++) {
        uint8_t byte = (uint8_t)name.data[at];
        *end++ = (char)(byte <= ' ' || byte == ':' || byte >= 0x7f ? '?' : byte);
    }
    *end++ = ':';
    *end++ = ' ';
    for (size_t at = 0; at < value.length; at++) {
        char byte = value.data[at];
        *end++ = (char)(byte == '\r' || byte == '\n' || !byte ? ' ' : byte);
    }
    *end = '\n';
    lines->length += length;
    return true;
}

/* Decoding a value is most of the cost, and this one neither joins the table nor bears on the figures. */
static bool is_only_for_samples(const struct hpack_instruction *instruction)
{
    return instruction->kind != HPACK_INSERTED && instruction->number > HPACK_LAST_STATUS &&
           instruction->number <= HPACK_STATIC_ENTRIES && instruction->number != HPACK_CONTENT_TYPE;
}

void http2_fields_decode(struct hpack_decoder *decoder, struct parse_context *context, struct slice block, bool cut,
                         struct http2_fields *fields, struct http2_field_text *text)
{
    struct hpack_instruction instruction;
    struct hpack_field field;
    bool keep = context->messages.keep;
    bool all_kept = true;

    *fields = (struct http2_fields){.grpc_status = GRPC_NO_STATUS};
    while (block.length && hpack_split(&block, &instruction) == HPACK_WHOLE) {
        if (instruction.kind == HPACK_RESIZE) {
            hpack_resize(decoder, context->pool, instruction.number);
        } else if (!keep && is_only_for_samples(&instruction)) {
            continue;
        } else if (!hpack_decode(decoder, context->pool, &instruction, &field)) {
            fields->incomplete = true;
            all_kept &= instruction.bytes.length <= HTTP2_MAX_LINES;
        } else if (slice_starts_with(field.name, SLICE(":"))) {
            take_pseudo_field(fields, text, context->counters, &field);
            /* The others are the call's own fields, and the path's query is redacted only there. */
            if (keep && slice_equals(field.name, SLICE(":authority")))
                all_kept &= add_line(&fields->lines, context->pool, SLICE("host"), fields->authority);
        } else if (field.name.length) {
            take_field(fields, &field);
            if (keep)
                all_kept &= add_line(&fields->lines, context->pool, field.name, field.value);
        }
    }
    if (!all_kept)
        counters_hit_limit(context->counters, LIMIT_HTTP2_HEADER_BYTES, 1);
    if (block.length && !cut)
        counters_hit_limit(context->counters, LIMIT_UNREADABLE_MESSAGES, 1);
    if (block.length || cut) {
        fields->incomplete = true;
        hpack_forget(decoder);
    }
}
