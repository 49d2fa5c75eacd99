#ifndef TALKMAP_RECORDER_JVM_JFR_NAMES_H
#define TALKMAP_RECORDER_JVM_JFR_NAMES_H

#include "talkmap/slice.h"

#define JAVA_NAME_SIZE 512

/* Writes a class as source code does (`[[Ljava/lang/String;` is `java.lang.String[][]`), and then the method, if there
 * is one. The result is cut to fit. */
struct slice java_name(struct slice class, struct slice method, char text[JAVA_NAME_SIZE]);

#endif
