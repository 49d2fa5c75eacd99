#ifndef TALKMAP_TESTS_PARSER_CONVERSATION_H
#define TALKMAP_TESTS_PARSER_CONVERSATION_H

#include "talkmap/protocol.h"

/* A seeded HTTP/1 conversation with its right answers: every framing, interim responses, odd heads, and bodies that
 * look like HTTP. Every request is answered in full. */

#define SCRIPT_MAX_CALLS 64
#define SCRIPT_MAX_BODY 600

/* One whole message. */
struct script_step {
    enum direction from;
    struct slice bytes;
    size_t call; /* its index in `calls` */
};

struct script_call {
    const char *method;
    char uri[32]; /* no two calls have the same uri, or the same status */
    int status;
    struct slice request_body;
    struct slice response_body;
    size_t request_step;
    size_t response_step;
};

struct script {
    struct script_step steps[4 * SCRIPT_MAX_CALLS]; /* in order of cause */
    size_t step_count;
    struct script_call calls[SCRIPT_MAX_CALLS];
    size_t call_count;
};

/* With a `depth` of 1 the client waits for each response. With more, it opens with that many requests and then keeps
 * up to that many in flight. */
struct script *script_generate(uint64_t seed, size_t call_count, size_t depth);
void script_free(struct script *script);

/* The index of the scripted call with this one's method, uri and status; -1 for a wrong pair or an unanswered call. */
int script_find(const struct script *script, const struct call *call);

/* Bytes that resume just at a decoy, or inside a method that only the script knows, deceive any observer. */
bool script_deceives(const struct script *script, size_t step, size_t offset);

/* How many conversations a property test tries: $TALKMAP_TEST_SEEDS, or else `usual`. */
uint64_t script_seed_count(uint64_t usual);

#endif
