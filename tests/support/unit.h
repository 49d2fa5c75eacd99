#ifndef TALKMAP_TESTS_UNIT_H
#define TALKMAP_TESTS_UNIT_H

/* cmocka, with the headers that it needs before it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "talkmap/slice.h"

#define assert_slice(bytes, wanted) check_slice(bytes, wanted, __FILE__, __LINE__)
void check_slice(struct slice bytes, const char *wanted, const char *file, int line);

/* The next number of a seeded sequence, below `bound`. The same seed gives the same numbers everywhere. */
uint32_t random_below(uint64_t *seed, uint32_t bound);

#endif
