#ifndef TALKMAP_STORE_SAMPLE_FACTS_H
#define TALKMAP_STORE_SAMPLE_FACTS_H

#include "store/store.h"

/* What a stored sample says of its call, whichever rule kept it and whichever release stored it. */

/* Whether the call was `5xx`, `4xx`, `slow`, `unanswered`, `aborted`, `abandoned` or `login`. It may be several. */
bool sample_is_of_kind(const struct stored_sample *sample, const char *kind);

/* Equal for the copies of a call that several sets of rules kept, and for calls that only their messages tell apart. */
uint64_t sample_hash_call(const struct stored_sample *sample);

/* Greater for the copy that holds more of the call. */
size_t sample_fullness(const struct stored_sample *sample);

#endif
