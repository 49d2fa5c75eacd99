#ifndef TALKMAP_TESTS_PARSER_FUZZING_H
#define TALKMAP_TESTS_PARSER_FUZZING_H

#include "talkmap/protocol.h"

/* Whole pieces of messages take a run deep into a parser with no corpus. */
struct fuzz_subject {
    const struct protocol *protocol;
    const struct slice *phrases;
    size_t phrase_count;
};

/* Plays an input to a parser: a byte of settings, then operations of two bytes, some followed by their data.
 * It aborts on a broken rule of the interface, such as memory that is kept after `close`. */
void parser_fuzz(const struct fuzz_subject *subject, const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
