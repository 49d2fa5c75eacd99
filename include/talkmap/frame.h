#ifndef TALKMAP_FRAME_H
#define TALKMAP_FRAME_H

#include <stdint.h>

#include "talkmap/slice.h"

/* One level of a stack. The text is untrusted. */
struct profile_frame {
    struct slice name;   /* demangled; `[libc.so.6]` or `[unknown]` where there is none */
    struct slice module; /* the file's base name; may be empty */
    bool kernel;
    uint32_t line;     /* in `file`; 0 if unknown */
    struct slice file; /* the source file; empty if unknown */
    bool script;       /* of a language whose interpreter's frames stand around it */
};

#endif
