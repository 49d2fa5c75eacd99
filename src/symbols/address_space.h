#ifndef TALKMAP_SYMBOLS_ADDRESS_SPACE_H
#define TALKMAP_SYMBOLS_ADDRESS_SPACE_H

#include "base/error.h"
#include "proc/procfs/maps.h"
#include "symbols/cache/symbol_cache.h"
#include "symbols/unwind/registers.h"

#define ADDRESS_SPACE_MAX_MAPPINGS 8192
#define ADDRESS_SPACE_MAX_FILES 2048

/* A place is the address of a `struct code_frame`, or with this bit, of code that no ELF file holds. */
#define PLACE_OUTSIDE_FILES (UINT64_C(1) << 62)

/* One process's code, for unwinding and naming its stacks. It holds the files open, so it still works after they are
 * deleted or replaced and after the process has exited. For one thread at a time. */
struct address_space;

/* Reads the process's mappings now, and no table yet. `cache` must outlive it. */
struct address_space *address_space_open(struct symbol_cache *cache, uint32_t pid, struct error *error);
/* Accepts NULL. */
void address_space_close(struct address_space *space);

/* Changes of the mappings, to be given in order with the samples. A mapping replaces what it overlaps. After an exec
 * nothing is mapped. */
void address_space_map(struct address_space *space, const struct code_mapping *mapping);
void address_space_exec(struct address_space *space);
/* Reads the mappings again, for a caller that is not told of changes or has missed some. It keeps them if the process
 * has gone. */
void address_space_refresh(struct address_space *space);

/* Fills `places`, leaf first, and returns how many: at least 1 if `room` is. `*whole` says whether the root was
 * reached. A place is an opaque number that only this space can name. Unlike an address, it stays valid when the
 * mappings change. */
size_t address_space_unwind(struct address_space *space, const struct stack_sample *sample, uint64_t *places,
                            size_t room, bool *whole);
/* The same, and gives each place's position too. */
size_t address_space_trace(struct address_space *space, const struct stack_sample *sample, uint64_t *places,
                           struct frame_position *positions, size_t room, bool *whole);
/* Whether it is code that no file holds. */
bool address_space_is_generated(const struct address_space *space, uint64_t address);

/* The text lasts until the space is closed. Best called when the recording ends, since perf maps are read at the first
 * call that needs one. Repeats are cheap. */
struct profile_frame address_space_name(struct address_space *space, uint64_t place);
/* Gives the functions that were inlined into that one, innermost first, and returns how many. */
size_t address_space_name_inlined(uint64_t place, struct profile_frame *frames, size_t room);

#endif
