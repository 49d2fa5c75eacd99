#ifndef TALKMAP_BASE_UNITS_H
#define TALKMAP_BASE_UNITS_H

#include <stdbool.h>
#include <stdint.h>

#define UNITS_TEXT_SIZE 32

/* Reads `250ms`, `1.5s`, `1h30m`, `10 min` or `2 days 4 hours`. A bare number counts in `bare_unit_ns`, and is refused
 * (but for 0) if that is 0. Refuses a negative duration and one over 100 years. */
bool units_parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *duration_ns);

/* Reads `4096`, `64K`, `1.5MB`, `1GiB`: every multiple is a power of 1,024. */
bool units_parse_size(const char *text, uint64_t *bytes);

/* Each returns `text`. */
char *units_format_duration(uint64_t duration_ns, char text[UNITS_TEXT_SIZE]); /* 85us, 2.31ms, 1.50s, 12.0m */
char *units_format_size(uint64_t bytes, char text[UNITS_TEXT_SIZE]);   /* 512B, 1.50kB, 210MB: powers of 1,000 */
char *units_format_count(double count, char text[UNITS_TEXT_SIZE]);    /* 0.25, 12, 1200, 81.5k, 1.20M */
char *units_format_time(uint64_t time_ns, char text[UNITS_TEXT_SIZE]); /* 2026-12-25T10:00:03.412Z */

#endif
