#include "proto/http2/search.h"

/* A table of 64 KiB, the largest in common use, has at most this many entries. */
#define MAX_CREDIBLE_INDEX (HPACK_STATIC_ENTRIES + 2048)
#define LAST_KNOWN_SETTING 9
#define HUFFMAN_CODED 0x80
#define ZEROS SLICE("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0")

enum block_kind {
    BLOCK_BAD,
    BLOCK_UNDECIDED,
    BLOCK_REQUEST,
    BLOCK_RESPONSE,
    BLOCK_EITHER, /* well formed, but the fields that would identify it are in the sender's own table, or it is trailers
                   */
};

enum verdict {
    VERDICT_NO,
    VERDICT_MORE,
    VERDICT_YES,
};

static bool is_named(const struct hpack_instruction *instruction, uint32_t first, uint32_t last, struct slice name)
{
    if (instruction->number)
        return instruction->number >= first && instruction->number <= last;
    return slice_equals(slice_skip(instruction->name, 1), name);
}

/* No name is empty, as it is in any run of zeros, nor is a pseudo-header's value; a status is three digits. */
static bool is_credible(const struct hpack_instruction *field)
{
    struct slice value = field->value;

    if (field->number > MAX_CREDIBLE_INDEX || field->name.length == 1)
        return false;
    if (field->kind == HPACK_INDEXED || field->number <= HPACK_AUTHORITY || field->number > HPACK_LAST_STATUS)
        return true;
    if (field->number < HPACK_FIRST_STATUS)
        return value.length > (field->number == HPACK_PATH_ROOT || field->number == HPACK_PATH_INDEX ? 1 : 3);
    if (value.data[0] & HUFFMAN_CODED)
        return value.length == 3 || value.length == 4;
    return value.length == 4 && value.data[1] >= '1' && value.data[1] <= '9';
}

/* Judges a HEADERS frame by as much of its payload as is at hand. With `must_decide`, no more will be. */
static enum block_kind judge_block(const struct http2_frame *frame, struct slice payload, bool must_decide)
{
    uint32_t start = http2_frame_content_start(frame);
    uint32_t padding = http2_frame_is_padded(frame) && payload.length ? (uint8_t)payload.data[0] : 0;
    struct hpack_instruction instruction;
    enum hpack_result result;
    size_t fields = 0;
    bool method = false;
    bool place = false;
    bool status = false;

    if (start + padding >= frame->length)
        return BLOCK_BAD;
    struct slice block = slice_head(slice_skip(slice_head(payload, frame->length - padding), start), PROBE_MAX_BYTES);
    bool whole = frame->flags & NGHTTP2_FLAG_END_HEADERS && start + block.length + padding == frame->length;
    while ((result = hpack_split(&block, &instruction)) == HPACK_WHOLE) {
        if (instruction.kind == HPACK_RESIZE ? fields > 0 : !is_credible(&instruction))
            return BLOCK_BAD;
        if (instruction.kind == HPACK_RESIZE)
            continue;
        if (is_named(&instruction, HPACK_FIRST_STATUS, HPACK_LAST_STATUS, SLICE(":status"))) {
            if (fields)
                return BLOCK_BAD;
            status = true;
        }
        method |= is_named(&instruction, HPACK_METHOD_GET, HPACK_METHOD_POST, SLICE(":method"));
        place |= is_named(&instruction, HPACK_PATH_ROOT, HPACK_SCHEME_HTTPS, SLICE(":scheme"));
        fields++;
    }
    if (result == HPACK_BAD || (whole && block.length) || (status && (method || place)))
        return BLOCK_BAD;
    if (payload.length < frame->length && !must_decide)
        return BLOCK_UNDECIDED;
    if (frame->stream % 2 == 0) /* a pushed response, which is rare and no call */
        return BLOCK_EITHER;
    if (status)
        return BLOCK_RESPONSE;
    return method && place ? BLOCK_REQUEST : BLOCK_EITHER;
}

static bool are_credible_settings(struct slice payload)
{
    size_t unknown = 0;

    for (size_t at = 0; at + 2 <= payload.length; at += 6)
        unknown += payload.data[at] || !payload.data[at + 1] || (uint8_t)payload.data[at + 1] > LAST_KNOWN_SETTING;
    return !unknown || unknown < payload.length / 6; /* gRPC and browsers add some of their own */
}

/* Whether a frame may begin so. `bytes` may be shorter than its header. */
static bool may_begin_frame(struct slice bytes)
{
    if (bytes.length < HTTP2_FRAME_HEADER_SIZE)
        return !bytes.length ||
               (!bytes.data[0] && (bytes.length < 4 || (uint8_t)bytes.data[3] <= NGHTTP2_CONTINUATION));
    struct http2_frame frame = http2_frame_read(bytes.data);
    return http2_frame_is_credible(&frame);
}

/* Only a header block or a server's first frame tells who is the client. Other frames keep the question open. */
static enum probe_result probe_frames(struct slice bytes, bool stream_start, bool must_decide)
{
    for (bool first = true; may_begin_frame(bytes); first = false) {
        if (bytes.length < HTTP2_FRAME_HEADER_SIZE)
            return must_decide || (stream_start && !first) ? PROBE_NO : PROBE_MORE;
        struct http2_frame frame = http2_frame_read(bytes.data);
        struct slice payload = slice_head(slice_skip(bytes, HTTP2_FRAME_HEADER_SIZE), frame.length);

        bytes = slice_skip(bytes, HTTP2_FRAME_HEADER_SIZE + (size_t)frame.length);
        if (frame.type == NGHTTP2_HEADERS) {
            enum block_kind kind = judge_block(&frame, payload, must_decide);
            if (kind == BLOCK_BAD || !may_begin_frame(bytes))
                return PROBE_NO;
            if (kind == BLOCK_REQUEST || kind == BLOCK_RESPONSE)
                return kind == BLOCK_REQUEST ? PROBE_FROM_CLIENT : PROBE_FROM_SERVER;
        }
        if (payload.length < frame.length)
            return must_decide ? PROBE_NO : PROBE_MORE;
        if (first && stream_start && frame.type == NGHTTP2_SETTINGS && !frame.flags)
            return are_credible_settings(payload) && may_begin_frame(bytes) ? PROBE_FROM_SERVER : PROBE_NO;
    }
    return PROBE_NO;
}

enum probe_result http2_probe(const struct probe_input *input)
{
    if (input->transport == TRANSPORT_UDP)
        return PROBE_NO;
    if (slice_starts_with(input->head, HTTP2_PREFACE))
        return PROBE_FROM_CLIENT;
    if (slice_starts_with(HTTP2_PREFACE, input->head))
        return PROBE_MORE;
    return probe_frames(input->head, input->stream_start, input->head.length >= PROBE_MAX_BYTES);
}

static enum verdict judge_headers(const struct http2_clues *clues, const struct http2_frame *frame,
                                  struct slice payload, bool must_decide)
{
    switch (judge_block(frame, payload, must_decide)) {
    case BLOCK_UNDECIDED:
        return VERDICT_MORE;
    case BLOCK_REQUEST:
        return clues->from == FROM_CLIENT ? VERDICT_YES : VERDICT_NO;
    case BLOCK_RESPONSE:
        return clues->from == FROM_SERVER ? VERDICT_YES : VERDICT_NO;
    case BLOCK_EITHER:
        if (http2_streams_has(clues->streams, frame->stream))
            return VERDICT_YES;
        return frame->stream % 2 && frame->flags & NGHTTP2_FLAG_END_HEADERS && payload.length == frame->length
                   ? VERDICT_YES
                   : VERDICT_NO;
    default:
        return VERDICT_NO;
    }
}

/* Almost any bytes with two zeros make a credible DATA header, so to count as evidence it must also fit the connection.
 */
static bool may_follow(const struct http2_clues *clues, const struct http2_frame *frame, struct slice bytes)
{
    if (bytes.length < HTTP2_FRAME_HEADER_SIZE)
        return may_begin_frame(bytes);
    struct http2_frame next = http2_frame_read(bytes.data);
    if (!http2_frame_is_credible(&next))
        return false;
    if (next.type != NGHTTP2_DATA || next.stream == frame->stream || http2_streams_has(clues->streams, next.stream))
        return true;
    return frame->type == NGHTTP2_HEADERS && next.length <= clues->longest_frame;
}

/* A long body comes in full frames with one and the same header. Finding them spares searching through all of it. */
static bool is_repeated(const struct http2_frame *frame, struct slice bytes)
{
    return frame->length >= HTTP2_USUAL_FRAME_LENGTH / 2 && frame->stream % 2 &&
           slice_starts_with(slice_skip(bytes, HTTP2_FRAME_HEADER_SIZE + (size_t)frame->length),
                             slice_head(bytes, HTTP2_FRAME_HEADER_SIZE));
}

static enum verdict judge_frame(const struct http2_clues *clues, struct slice bytes)
{
    if (!may_begin_frame(bytes))
        return VERDICT_NO;
    if (bytes.length < HTTP2_FRAME_HEADER_SIZE)
        return VERDICT_MORE;
    struct http2_frame frame = http2_frame_read(bytes.data);
    struct slice payload = slice_head(slice_skip(bytes, HTTP2_FRAME_HEADER_SIZE), frame.length);
    bool must_decide = bytes.length >= PROBE_MAX_BYTES;

    if (!may_follow(clues, &frame, slice_skip(bytes, HTTP2_FRAME_HEADER_SIZE + (size_t)frame.length)))
        return VERDICT_NO;
    switch (frame.type) {
    case NGHTTP2_HEADERS:
        return judge_headers(clues, &frame, payload, must_decide);
    case NGHTTP2_DATA:
        if (frame.length > clues->longest_frame || !(frame.length || frame.flags))
            return VERDICT_NO;
        if (!http2_streams_has(clues->streams, frame.stream))
            return is_repeated(&frame, bytes) ? VERDICT_YES : VERDICT_NO;
        break;
    case NGHTTP2_RST_STREAM:
        if (!http2_streams_has(clues->streams, frame.stream))
            return VERDICT_NO;
        break;
    case NGHTTP2_WINDOW_UPDATE:
        if (frame.stream && !http2_streams_has(clues->streams, frame.stream))
            return VERDICT_NO;
        break;
    case NGHTTP2_PING:
        break;
    case NGHTTP2_GOAWAY:
        if (payload.length >= 8 && read_big_32(payload.data + 4) > NGHTTP2_HTTP_1_1_REQUIRED)
            return VERDICT_NO;
        break;
    default: /* no call depends on the other types, and binary bodies often look like them */
        return VERDICT_NO;
    }
    return payload.length == frame.length || must_decide ? VERDICT_YES : VERDICT_MORE;
}

bool http2_search(const struct http2_clues *clues, struct slice *bytes)
{
    struct slice undecided = {0};

    /* The search goes on past an undecided place: waiting for a false frame to end would hold up the real ones. */
    for (struct slice rest = *bytes; rest.length; rest = slice_skip(rest, 1)) {
        /* Only frames under 64 KiB are sought, so each begins with a zero. */
        const char *zero = memchr(rest.data, 0, rest.length);
        if (!zero)
            break;
        rest = slice_skip(rest, (size_t)(zero - rest.data));
        while (slice_starts_with(rest, ZEROS)) /* no header is all zeros */
            rest = slice_skip(rest, ZEROS.length - HTTP2_FRAME_HEADER_SIZE + 1);
        enum verdict verdict = judge_frame(clues, rest);
        if (verdict == VERDICT_YES) {
            *bytes = rest;
            return true;
        }
        if (verdict == VERDICT_MORE && !undecided.length)
            undecided = rest;
    }
    *bytes = undecided;
    return false;
}
