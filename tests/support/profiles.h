#ifndef TALKMAP_TESTS_PROFILES_H
#define TALKMAP_TESTS_PROFILES_H

#include "output/profile/format.h"

/* `names` is the process and then the frames, with spaces between. A kernel frame begins with `!`. */
void profiles_add(struct profile *profile, uint32_t pid, const char *names, uint64_t count, uint64_t milliseconds);

/* 100 counts and one second in two processes, pids 7 and 8, with a window of 2 s, 3 stacks lost, 1 cut and a note. */
struct profile *profiles_make_shop(enum profile_kind kind);

/* Of an event that no kind has, weighed in bytes: 1 object of 3 MB at cache.py:12 and 99 of 1 MB in all at cache.py:40,
 * both in `fill`, and `parsed` bytes in a function that has no file. */
struct profile *profiles_make_heap(uint64_t parsed);

/* The caller frees the result, which ends in a NUL. `length` may be NULL. */
char *profiles_write(const char *format, const struct profile_view *view, size_t *length);

#endif
