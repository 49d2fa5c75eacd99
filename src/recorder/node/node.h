#ifndef TALKMAP_RECORDER_NODE_NODE_H
#define TALKMAP_RECORDER_NODE_NODE_H

#include "recorder/common/language.h"

/* V8's frames lie on the thread's own stack and keep frame pointers, so the copy that each sample takes has them. */
extern const struct language NODE_LANGUAGE;

#endif
