#ifndef TALKMAP_RECORDER_PYTHON_PYTHON_H
#define TALKMAP_RECORDER_PYTHON_PYTHON_H

#include "recorder/common/language.h"

extern const struct language PYTHON_LANGUAGE;

#endif
