#include "base/timestamp.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/macros.h"
#include "base/units.h"

#define DIGITS "0123456789"
#define LAST_MILLISECOND UINT64_C(253402300799999)

static uint64_t clamp(int64_t seconds, uint64_t fraction_ns)
{
    if (seconds < 0)
        return 0;
    if ((uint64_t)seconds >= TIMESTAMP_LATEST_NS / SECOND_NS)
        return TIMESTAMP_LATEST_NS;
    return (uint64_t)seconds * SECOND_NS + fraction_ns;
}

static bool take_one_of(const char **at, const char *set)
{
    if (!**at || !strchr(set, **at))
        return false;
    ++*at;
    return true;
}

static bool take_number(const char **at, size_t digits, int most, int *value)
{
    if (strspn(*at, DIGITS) != digits)
        return false;
    for (*value = 0; digits; digits--)
        *value = *value * 10 + (*(*at)++ - '0');
    return *value <= most;
}

static bool take_date(const char **at, int64_t *seconds)
{
    int year;
    int month;
    int day;

    if (!take_number(at, 4, 9999, &year) || !take_one_of(at, "-") || !take_number(at, 2, 12, &month) ||
        !take_one_of(at, "-") || !take_number(at, 2, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *seconds = timegm(&date);
    return date.tm_mon == month - 1; /* timegm carries a day that the month lacks into another month */
}

static bool take_hours_and_minutes(const char **at, int *seconds)
{
    int hours;
    int minutes;

    if (!take_number(at, 2, 23, &hours) || !take_one_of(at, ":") || !take_number(at, 2, 59, &minutes))
        return false;
    *seconds = (hours * 60 + minutes) * 60;
    return true;
}

static bool take_fraction(const char **at, uint64_t *fraction_ns)
{
    *fraction_ns = 0;
    if (!take_one_of(at, "."))
        return true;
    size_t digits = strspn(*at, DIGITS);
    uint64_t worth_ns = SECOND_NS / 10;
    for (size_t index = 0; index < digits; index++, worth_ns /= 10)
        *fraction_ns += worth_ns * (uint64_t)(*(*at)++ - '0');
    return digits > 0;
}

static bool take_offset(const char **at, int *seconds)
{
    bool behind = **at == '-';

    *seconds = 0;
    if (take_one_of(at, "Zz"))
        return true;
    if (!take_one_of(at, "+ -") || !take_hours_and_minutes(at, seconds))
        return false;
    if (behind)
        *seconds = -*seconds;
    return true;
}

bool timestamp_parse(const char *text, uint64_t *time_ns)
{
    int64_t date;
    int clock;
    int second;
    int offset;
    uint64_t fraction_ns;

    if (*text && !text[strspn(text, DIGITS)]) {
        uint64_t milliseconds = strtoull(text, NULL, 10);
        if (milliseconds > LAST_MILLISECOND)
            return false;
        *time_ns = clamp((int64_t)(milliseconds / 1000), milliseconds % 1000 * MILLISECOND_NS);
        return true;
    }
    if (!take_date(&text, &date) || !take_one_of(&text, "Tt ") || !take_hours_and_minutes(&text, &clock) ||
        !take_one_of(&text, ":") || !take_number(&text, 2, 60, &second) || !take_fraction(&text, &fraction_ns) ||
        !take_offset(&text, &offset) || *text)
        return false;
    *time_ns = clamp(date + clock + second - offset, fraction_ns);
    return true;
}

bool timestamp_parse_relative(const char *text, uint64_t now_ns, uint64_t *time_ns)
{
    const char *offset = strncmp(text, "now", 3) ? text : text + 3;
    bool behind = *offset == '-';
    uint64_t offset_ns = 0;

    if (strcmp(text, "now") != 0 && !(take_one_of(&offset, "+ -") && units_parse_duration(offset, 0, &offset_ns)))
        return timestamp_parse(text, time_ns);
    *time_ns = MIN(behind ? time_between(offset_ns, now_ns) : now_ns + offset_ns, TIMESTAMP_LATEST_NS);
    return true;
}
