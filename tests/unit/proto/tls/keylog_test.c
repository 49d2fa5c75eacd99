#include "proto/tls/keylog.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/pool.h"
#include "proto/tls/session.h"
#include "support/unit.h"

static struct slice find(struct keylog *keylog, uint32_t number)
{
    uint8_t random[TLS_RANDOM_SIZE] = {[29] = (uint8_t)(number >> 16), (uint8_t)(number >> 8), (uint8_t)number};

    return keylog_find(keylog, SECRET_MASTER, random);
}

static void a_file_may_grow_in_mid_line_and_be_emptied(void **state)
{
    struct keylog *keylog = keylog_create(&(struct counters){0});
    char path[] = "/tmp/talkmap-keys-XXXXXX";
    int file = mkstemp(path);
    struct error error;

    assert_true(keylog_follow(keylog, path, &error));
    dprintf(file,
            "\xef\xbb\xbf"
            "CLIENT_RANDOM %064x 6A\r\n# note\r\nCLIENT_RANDOM %064x zz\nCLIENT_RANDOM\t%064X 61",
            1, 2, 3);
    assert_slice(find(keylog, 1), "j");
    assert_slice(find(keylog, 2), "");
    assert_slice(find(keylog, 3), "a");
    dprintf(file, "62\n");
    assert_slice(find(keylog, 3), "ab");
    assert_int_equal(ftruncate(file, 0) + lseek(file, 0, SEEK_SET), 0);
    dprintf(file, "CLIENT_RANDOM %064x 63\n", 4);
    assert_slice(find(keylog, 4), "c");
    close(file);
    unlink(path);
    keylog_destroy(keylog);
}

static void the_oldest_secrets_are_forgotten(void **state)
{
    struct counters counters = {0};
    struct keylog *keylog = keylog_create(&counters);
    char line[96];

    for (uint32_t number = 0; number <= KEYLOG_MAX_SECRETS; number++) {
        snprintf(line, sizeof line, "CLIENT_RANDOM %064x 61", number);
        keylog_add(keylog, slice_of(line));
    }
    assert_slice(find(keylog, 0), "");
    assert_slice(find(keylog, 1), "a");
    assert_int_equal(counters_limit(&counters, "tls_keys"), 1);
    keylog_destroy(keylog);
}

static void records_wait_for_their_key_only_up_to_a_cap(void **state)
{
    struct counters counters = {0};
    struct session_options options = {keylog_create(&counters), pool_create(1 << 20, &counters, LIMIT_PARSER_MEMORY),
                                      NULL, NULL};
    struct tls_session *session = session_create(&options);
    static const char record[5 + 0x4000] = "\x17\3\3\x40";
    size_t held = 0;

    session_feed(session, FROM_CLIENT, (struct slice){(const char[43]){22, 3, 3, 0, 38, 1}, 43}, 1);
    session_feed(session, FROM_SERVER, (struct slice){(const char[46]){22, 3, 3, 0, 41, 2, [44] = 0x13, 1}, 46}, 1);
    while (held < 100 && session_feed(session, FROM_SERVER, (struct slice){record, sizeof record}, 1))
        held++;
    assert_int_equal(held, SESSION_MAX_HELD / sizeof record);
    assert_string_equal(session_obstacle(session), TLS_REASON_NO_KEY);
    session_destroy(session);
    pool_destroy(options.pool);
    keylog_destroy(options.keylog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_may_grow_in_mid_line_and_be_emptied),
        cmocka_unit_test(the_oldest_secrets_are_forgotten),
        cmocka_unit_test(records_wait_for_their_key_only_up_to_a_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
