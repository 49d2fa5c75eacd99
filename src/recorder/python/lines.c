#include "recorder/python/lines.h"

#define INSTRUCTION_BYTES 2

/* The forms of an entry from 3.11. Those below ONE_LINE stay on the line. */
enum {
    ONE_LINE = 10,
    NO_COLUMNS = 13,
    LONG_FORM = 14,
    NO_LOCATION = 15,
};

static uint32_t signed_change(uint8_t byte)
{
    return byte & 0x80 ? byte | ~UINT32_C(0xff) : byte;
}

/* 3.9: pairs of the distance to where a line starts, and the change of line there. */
static uint32_t by_starts(const uint8_t *at, const uint8_t *end, uint32_t line, int64_t offset)
{
    for (; end - at >= 2 && (offset -= at[0]) >= 0; at += 2)
        line += signed_change(at[1]);
    return line;
}

/* 3.10: pairs of a range's length and its change of line. */
static uint32_t by_ranges(const uint8_t *at, const uint8_t *end, uint32_t line, int64_t offset)
{
    for (; end - at >= 2; at += 2) {
        bool has_line = (int8_t)at[1] != INT8_MIN;

        line += has_line ? signed_change(at[1]) : 0;
        if ((offset -= at[0]) < 0)
            return has_line ? line : 0;
    }
    return 0;
}

/* Six bits a byte, lowest first, with the sign in the lowest of all. */
static uint32_t read_change(const uint8_t *at, const uint8_t *end)
{
    uint32_t value = 0;

    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        value |= (uint32_t)(*at & 0x3f) << shift;
        if (!(*at++ & 0x40))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: entries whose first byte alone has its top bit set, and holds a form and a length. */
static uint32_t by_locations(const uint8_t *at, const uint8_t *end, uint32_t line, int64_t offset)
{
    for (; at < end; at++) {
        unsigned form = *at >> 3 & 0xf;

        if (!(*at & 0x80))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += read_change(at + 1, end);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            line += form - ONE_LINE;
        if ((offset -= (int64_t)((*at & 7) + 1) * INSTRUCTION_BYTES) < 0)
            return form == NO_LOCATION ? 0 : line;
    }
    return 0;
}

uint32_t python_line(unsigned minor, struct slice table, uint32_t first_line, int64_t offset)
{
    const uint8_t *start = (const uint8_t *)table.data;

    if (offset < 0)
        return first_line;
    if (!table.length)
        return minor == 9 ? first_line : 0;
    return (minor == 9    ? by_starts
            : minor == 10 ? by_ranges
                          : by_locations)(start, start + table.length, first_line, offset);
}
