#ifndef TALKMAP_TESTS_PROPERTIES_H
#define TALKMAP_TESTS_PROPERTIES_H

#include "support/parser_conversation.h"

/* Losses have hidden all that tells this call from the others, so it says nothing wrong. */
#define CALL_UNIDENTIFIED (-2)

/* What must hold for every protocol over TCP, whatever the split, order, loss or start of its packets. */
struct generator {
    const char *protocol;
    /* `script_free` frees it. Each direction may have up to 32 KiB. */
    struct script *(*generate)(uint64_t seed, size_t call_count, size_t depth);
    /* The index of the scripted call that this one is, or CALL_UNIDENTIFIED; -1 for a wrong pair. */
    int (*find)(const struct script *script, const struct call *call);
    /* Whether bytes that resume here would deceive any observer. */
    bool (*deceives)(const struct script *script, size_t step, size_t offset);
};

/* For a protocol in which a call is one message each way. */
typedef struct slice message_maker(enum direction from, int index);
struct script *script_of_pairs(uint64_t seed, size_t call_count, size_t depth, message_maker *make);
/* A `find` for calls whose endpoint ends in `_INDEX`, and which fail with the status `first_status` + INDEX. */
int script_find_numbered(const struct call *call, int first_status);
/* A lone NUL at the start of a capture looks just like a keep-alive. */
bool script_deceives_by_nul(const struct script *script, size_t step, size_t offset);

/* Runs the properties as a cmocka group, and returns what `main` should. */
int properties_run(const struct generator *generator);

#endif
