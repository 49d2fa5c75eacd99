#include "output/metrics/prometheus.h"

#include <math.h>

#include "base/macros.h"
#include "base/text.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* Takes one character off `rest`. What it gives lies in the name, in `room` or in static memory. */
static struct slice take_character(struct slice *rest, char *room, size_t size)
{
    uint32_t code = 0;
    size_t length = text_decode_utf8(*rest, &code);
    struct slice character = slice_head(*rest, length);

    *rest = slice_skip(*rest, MAX(length, 1));
    if (!length)
        return SLICE(REPLACEMENT_CHARACTER);
    if (code == '\n' || (code >= ' ' && code <= '~'))
        return character;
    return slice_of(text_printable(character, room, size));
}

void prometheus_set_label(struct prometheus_label *label, const char *name)
{
    size_t used = 0;

    for (struct slice rest = slice_of(name); rest.length;) {
        char room[16];
        struct slice shown = take_character(&rest, room, sizeof room);
        if (used + shown.length >= sizeof label->text)
            break;
        memcpy(label->text + used, shown.data, shown.length);
        used += shown.length;
    }
    label->text[used] = '\0';
}

void prometheus_write_label(FILE *stream, const char *name, const struct prometheus_label *value)
{
    fprintf(stream, "%s=\"", name);
    for (const char *at = value->text; *at;) {
        size_t plain = strcspn(at, "\\\"\n");
        fwrite(at, 1, plain, stream);
        at += plain;
        if (*at) {
            fprintf(stream, "\\%c", *at == '\n' ? 'n' : *at);
            at++;
        }
    }
    fputc('"', stream);
}

void prometheus_write_value(FILE *stream, double value)
{
    fprintf(stream, " %.*f\n", floor(value) < value ? 9 : 0, value);
}

void prometheus_write_family(FILE *stream, const char *name, const char *help)
{
    const char *last_word = strrchr(name, '_');
    bool counter = last_word && !strcmp(last_word, "_total");

    fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, counter ? "counter" : "gauge");
}

void prometheus_write_sample(FILE *stream, const char *name, const char *label, const char *label_value, double value)
{
    fputs(name, stream);
    if (label) {
        struct prometheus_label safe;
        prometheus_set_label(&safe, label_value);
        fputc('{', stream);
        prometheus_write_label(stream, label, &safe);
        fputc('}', stream);
    }
    prometheus_write_value(stream, value);
}

void prometheus_write_figure(FILE *stream, const char *name, const char *help, double value)
{
    prometheus_write_family(stream, name, help);
    prometheus_write_sample(stream, name, NULL, NULL, value);
}
