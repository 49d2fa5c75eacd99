#include "base/json_writer.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

static bool needs_escape(uint32_t code)
{
    return code < 0x20 || code == '"' || code == '\\' || code == '<' || (code >= 0x7f && code <= 0x9f) ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static void write_escape(FILE *stream, uint32_t code)
{
    static const char plain[] = "\"\\\n\r\t";
    const char *known = code && code < 0x80 ? strchr(plain, (int)code) : NULL;

    if (known)
        fprintf(stream, "\\%c", "\"\\nrt"[known - plain]);
    else
        fprintf(stream, "\\u%04x", code);
}

static void write_quoted(FILE *stream, struct slice text)
{
    size_t written = 0;

    fputc('"', stream);
    for (size_t at = 0; at < text.length;) {
        uint32_t code = (unsigned char)text.data[at];
        size_t length = code < 0x80 ? 1 : text_decode_utf8(slice_skip(text, at), &code);
        if (length && !needs_escape(code)) {
            at += length;
            continue;
        }
        fwrite(text.data + written, 1, at - written, stream);
        write_escape(stream, length ? code : 0xfffd);
        written = at += length ? length : 1;
    }
    if (text.length)
        fwrite(text.data + written, 1, text.length - written, stream);
    fputc('"', stream);
}

static FILE *begin_value(struct json_writer *writer, const char *key)
{
    if (writer->after_value)
        fputc(',', writer->stream);
    if (key) {
        write_quoted(writer->stream, slice_of(key));
        fputc(':', writer->stream);
    }
    writer->after_value = true;
    return writer->stream;
}

void json_write_open(struct json_writer *writer, const char *key, char bracket)
{
    fputc(bracket, begin_value(writer, key));
    writer->after_value = false;
}

void json_write_close(struct json_writer *writer, char bracket)
{
    fputc(bracket, writer->stream);
    writer->after_value = true;
}

void json_write_slice(struct json_writer *writer, const char *key, struct slice text)
{
    write_quoted(begin_value(writer, key), text);
}

void json_write_string(struct json_writer *writer, const char *key, const char *text)
{
    if (text)
        json_write_slice(writer, key, slice_of(text));
    else
        json_write_null(writer, key);
}

void json_write_count(struct json_writer *writer, const char *key, uint64_t count)
{
    fprintf(begin_value(writer, key), "%" PRIu64, count);
}

void json_write_real(struct json_writer *writer, const char *key, double value)
{
    char digits[320]; /* the largest double has 309 before the point */

    if (!isfinite(value)) {
        json_write_null(writer, key);
        return;
    }
    size_t length = (size_t)snprintf(digits, sizeof digits, "%.6f", value);
    while (digits[length - 1] == '0' && digits[length - 2] != '.')
        length--;
    fwrite(digits, 1, length, begin_value(writer, key));
}

void json_write_boolean(struct json_writer *writer, const char *key, bool value)
{
    fputs(value ? "true" : "false", begin_value(writer, key));
}

void json_write_null(struct json_writer *writer, const char *key)
{
    fputs("null", begin_value(writer, key));
}
