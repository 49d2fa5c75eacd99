/* The input is a key log and also the records of a session, whose hellos have a random for which there is a key. */
#include <stdio.h>

#include "base/pool.h"
#include "proto/tls/session.h"
#include "support/parser_fuzzing.h"

static bool take(void *taker, enum direction from, struct slice plain, uint64_t time_ns)
{
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct counters counters = {0};
    struct session_options options = {keylog_create(&counters), pool_create(1 << 16, &counters, LIMIT_PARSER_MEMORY),
                                      take, NULL};
    struct tls_session *session = session_create(&options);
    struct slice input = {(const char *)data, size};
    char lines[640];

    snprintf(lines, sizeof lines,
             "CLIENT_RANDOM %064x %096x\nCLIENT_TRAFFIC_SECRET_0 %064x %064x\nSERVER_TRAFFIC_SECRET_0 %064x %064x", 0,
             0, 0, 0, 0, 0);
    keylog_add(options.keylog, slice_of(lines));
    keylog_add(options.keylog, input);
    session_feed(session, FROM_CLIENT, (struct slice){(const char[43]){22, 3, 3, 0, 38, 1}, 43}, 1);
    session_feed(session, FROM_SERVER, (struct slice){(const char[44]){22, 3, 3, 0, 41, 2}, 44}, 1);
    for (enum direction from = FROM_SERVER; input.length; from = !from) {
        struct slice part = slice_head(slice_skip(input, 1), (uint8_t)input.data[0]);
        session_feed(session, from, part, 1);
        session_tick(session, part.length * SECOND_NS / 32);
        input = slice_skip(input, part.length + 1);
    }
    session_destroy(session);
    pool_destroy(options.pool);
    keylog_destroy(options.keylog);
    return 0;
}
