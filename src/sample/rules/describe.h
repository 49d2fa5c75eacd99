#ifndef TALKMAP_SAMPLE_RULES_DESCRIBE_H
#define TALKMAP_SAMPLE_RULES_DESCRIBE_H

#include <stdio.h>

#include "sample/rules/rules.h"

/* Writes what each rule does, in a line that is safe for a terminal, and a line for any added redaction. */
void rules_describe(FILE *stream, const struct rules *rules);

#endif
