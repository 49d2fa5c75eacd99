#ifndef TALKMAP_OUTPUT_SAMPLE_HAR_H
#define TALKMAP_OUTPUT_SAMPLE_HAR_H

#include "output/sample/samples.h"

/* HTTP Archive 1.2, with an entry on each line. It is a whole document only after `end`. */
extern const struct sample_format SAMPLE_FORMAT_HAR;

#endif
