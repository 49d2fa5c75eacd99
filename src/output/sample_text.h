#ifndef TALKMAP_OUTPUT_SAMPLE_TEXT_H
#define TALKMAP_OUTPUT_SAMPLE_TEXT_H

#include "output/samples.h"

/* For a terminal. Only a sample's heading begins in the first column, and no captured byte acts as a control. */
extern const struct sample_format SAMPLE_FORMAT_TEXT;

#endif
