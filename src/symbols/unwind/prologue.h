#ifndef TALKMAP_SYMBOLS_UNWIND_PROLOGUE_H
#define TALKMAP_SYMBOLS_UNWIND_PROLOGUE_H

#include <stdint.h>

#include "talkmap/slice.h"

/* How far above the stack pointer an x86-64 function keeps its frame pointer, judged by its first instructions.
 * False if they don't set one up, or don't leave the distance fixed. */
bool prologue_pointer_height(struct slice code, uint32_t *height);

#endif
