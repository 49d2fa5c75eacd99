#ifndef TALKMAP_RECORDER_JVM_JAVA_H
#define TALKMAP_RECORDER_JVM_JAVA_H

#include "talkmap/profiler.h"

/* Attaches to JVMs, and has them record with the user's async-profiler or else with the JDK's own recorder. */
extern const struct profiler JAVA_PROFILER;

#endif
