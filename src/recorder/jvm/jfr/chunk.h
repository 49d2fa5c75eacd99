#ifndef TALKMAP_RECORDER_JVM_JFR_CHUNK_H
#define TALKMAP_RECORDER_JVM_JFR_CHUNK_H

#include <stdint.h>

#include "base/error.h"
#include "base/macros.h"
#include "talkmap/slice.h"

/* The format of Java's flight recordings. A file is a series of chunks, and each describes its own types, so a field is
 * found by its name. All of it is untrusted. */

#define JFR_HEADER_SIZE 68
#define JFR_MAX_CHUNK_BYTES (128 * MIB)
#define JFR_MAX_CONSTANTS ((size_t)1 << 21)

struct jfr_header {
    uint64_t size; /* of the chunk, or of as much as has been flushed */
    uint64_t metadata;
    uint64_t start_ticks;
    uint64_t ticks_per_second;
    bool finished;
};

/* False if `bytes` don't begin with one, as before a chunk's first flush. */
bool jfr_header_read(struct slice bytes, struct jfr_header *header);

struct jfr_chunk;
struct jfr_type;

/* An event, or a part of one. Whatever is missing or damaged is a value with no type, which reads as 0 or as empty. */
struct jfr_value {
    const struct jfr_type *type;
    uint32_t offset;
    uint32_t items; /* left in an array */
};

/* Borrows `bytes`, which begin with the chunk. */
struct jfr_chunk *jfr_chunk_open(struct slice bytes, struct error *error);
/* False, with the cause, if any of what was read was damaged. */
bool jfr_chunk_close(struct jfr_chunk *chunk, struct error *error);

/* False after the last. */
bool jfr_next_event(struct jfr_chunk *chunk, struct jfr_value *event);

struct slice jfr_type_name(struct jfr_value value);
/* It follows a reference to a constant. */
struct jfr_value jfr_field(struct jfr_chunk *chunk, struct jfr_value value, const char *name);
/* Takes the first item off an array. */
struct jfr_value jfr_next_item(struct jfr_chunk *chunk, struct jfr_value *array);
uint64_t jfr_number(struct jfr_chunk *chunk, struct jfr_value value);
/* Of a string, or of a type that only wraps one, as a symbol does. Names are in UTF-8; other encodings read as empty.
 */
struct slice jfr_text(struct jfr_chunk *chunk, struct jfr_value value);

#endif
