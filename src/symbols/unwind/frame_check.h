#ifndef TALKMAP_SYMBOLS_UNWIND_FRAME_CHECK_H
#define TALKMAP_SYMBOLS_UNWIND_FRAME_CHECK_H

#include <libelf.h>
#include <stdbool.h>

/* libdw allocates for every register up to the highest that a rule names, and again for each state that the rules
 * remember, so a few hostile bytes could take gigabytes. This reads the instructions first, without running them.
 * `frames` is .eh_frame, with its .eh_frame_hdr as `index` or NULL, or else .debug_frame.
 * It returns the number of entries, or 0 if they are not fit for libdw. */
size_t frame_check(Elf_Scn *frames, Elf_Scn *index, bool eh_frame);

#endif
