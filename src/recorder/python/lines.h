#ifndef TALKMAP_RECORDER_PYTHON_LINES_H
#define TALKMAP_RECORDER_PYTHON_LINES_H

#include <stdint.h>

#include "talkmap/slice.h"

/* The line of the instruction at a byte offset, by a code object's untrusted table in the format of Python 3.`minor`.
 * 0 if it has none. */
uint32_t python_line(unsigned minor, struct slice table, uint32_t first_line, int64_t offset);

#endif
