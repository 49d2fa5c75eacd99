#include "base/units.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/macros.h"
#include "talkmap/slice.h"
#include "talkmap/time.h"

struct unit {
    const char *name;
    double size;
};

static const struct unit DURATIONS[] = {{"us", 1e3}, {"ms", 1e6},   {"s", 1e9},
                                        {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}};

/* Each is also read with an `s` behind it. */
static const struct unit DURATION_WORDS[] = {
    {"usec", 1e3}, {"microsecond", 1e3}, {"msec", 1e6},  {"millisecond", 1e6}, {"sec", 1e9},     {"second", 1e9},
    {"min", 60e9}, {"minute", 60e9},     {"hr", 3600e9}, {"hour", 3600e9},     {"day", 86400e9}, {"week", 7 * 86400e9}};

/* Reads plain decimal digits with one optional point, and returns the unit behind them or NULL. */
static const char *parse_number(const char *text, double *number)
{
    char *end = NULL;
    size_t length = strspn(text, "0123456789.");

    *number = strtod(text, &end);
    if (!length || end != text + length)
        return NULL;
    return end + strspn(end, " ");
}

/* 0 if it is none. Case counts, since `1M` may mean a month. */
static double duration_unit(struct slice word)
{
    for (size_t index = 0; index < ARRAY_LENGTH(DURATIONS); index++) {
        if (slice_equals(word, slice_of(DURATIONS[index].name)))
            return DURATIONS[index].size;
    }
    if (slice_equals(word, SLICE("w")))
        word = SLICE("week");
    if (word.length && word.data[word.length - 1] == 's')
        word.length--;
    for (size_t index = 0; index < ARRAY_LENGTH(DURATION_WORDS); index++) {
        if (slice_equals(word, slice_of(DURATION_WORDS[index].name)))
            return DURATION_WORDS[index].size;
    }
    return 0;
}

/* Units must fall from left to right, so that a slip such as `5m30m` is refused. */
static bool sum_duration_parts(const char *text, double *sum_ns)
{
    double number = 0;

    *sum_ns = 0;
    for (double larger = INFINITY; *text; text += strspn(text, " ")) {
        const char *unit = parse_number(text, &number);
        size_t length = unit ? strcspn(unit, "0123456789. ") : 0;
        double size = length ? duration_unit((struct slice){unit, length}) : 0;
        if (size == 0 || size >= larger)
            return false;
        *sum_ns += number * size;
        larger = size;
        text = unit + length;
    }
    return true;
}

bool units_parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *duration_ns)
{
    double number = 0;
    const char *unit = parse_number(text, &number);
    double sum_ns = number * (double)bare_unit_ns;

    if (!unit || !(*unit ? sum_duration_parts(text, &sum_ns) : bare_unit_ns || number == 0) ||
        !(sum_ns <= 36500 * 86400e9))
        return false;
    *duration_ns = (uint64_t)llround(sum_ns);
    return true;
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "kmgt";
    double number = 0;
    const char *unit = parse_number(text, &number);

    if (!unit)
        return false;
    const char *prefix = *unit ? strchr(prefixes, *unit | 0x20) : NULL;
    if (prefix) {
        number = ldexp(number, 10 * (int)(prefix - prefixes + 1));
        unit += unit[1] == 'i' ? 2 : 1;
    }
    if ((*unit && strcasecmp(unit, "b") != 0) || !(number < 0x1p62))
        return false;
    *bytes = (uint64_t)number;
    return true;
}

/* Three significant digits in the largest unit that `value` fills once it is rounded. */
static char *format_scaled(double value, const struct unit *units, size_t count, char text[UNITS_TEXT_SIZE])
{
    while (count > 1 && value < units[count - 1].size * 0.9995)
        count--;
    value /= units[count - 1].size;
    int decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(text, UNITS_TEXT_SIZE, "%.*f%s", decimals, value, units[count - 1].name);
    return text;
}

char *units_format_duration(uint64_t duration_ns, char text[UNITS_TEXT_SIZE])
{
    if (duration_ns >= 999500)
        return format_scaled((double)duration_ns, DURATIONS, ARRAY_LENGTH(DURATIONS), text);
    snprintf(text, UNITS_TEXT_SIZE, "%.0fus", (double)duration_ns / 1e3);
    return text;
}

char *units_format_size(uint64_t bytes, char text[UNITS_TEXT_SIZE])
{
    static const struct unit units[] = {{"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}, {"PB", 1e15}};

    if (bytes >= 1000)
        return format_scaled((double)bytes, units, ARRAY_LENGTH(units), text);
    snprintf(text, UNITS_TEXT_SIZE, "%uB", (unsigned)bytes);
    return text;
}

char *units_format_count(double count, char text[UNITS_TEXT_SIZE])
{
    static const struct unit units[] = {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}};

    if (count >= 9999.5 || (count < 100 && count != floor(count)))
        return format_scaled(count, units, ARRAY_LENGTH(units), text);
    snprintf(text, UNITS_TEXT_SIZE, "%.0f", count);
    return text;
}

char *units_format_time(uint64_t time_ns, char text[UNITS_TEXT_SIZE])
{
    time_t seconds = (time_t)(time_ns / SECOND_NS);
    struct tm parts;
    size_t length = strftime(text, UNITS_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));

    snprintf(text + length, UNITS_TEXT_SIZE - length, ".%03uZ", (unsigned)(time_ns % SECOND_NS / MILLISECOND_NS));
    return text;
}
