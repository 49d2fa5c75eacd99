#include "proc/sockets/own.h"

#include "support/unit.h"
#include "talkmap/time.h"

#define THEN_NS (1000 * SECOND_NS)

static bool has(uint32_t netns, uint16_t client_port, uint16_t server_port, uint64_t opened_ns)
{
    const struct conversation conversation = {.transport = TRANSPORT_TCP,
                                              .client.address.port = client_port,
                                              .server = {.address.port = server_port, .netns = netns}};

    return own_connections_have(&conversation, opened_ns);
}

static void only_that_very_connection_is_known_until_it_is_forgotten(void **state)
{
    own_connections_add(7, 40000, 6060, THEN_NS);
    assert_true(has(7, 40000, 6060, THEN_NS) && has(7, 6060, 40000, THEN_NS));
    assert_false(has(8, 40000, 6060, THEN_NS) || has(7, 40001, 6060, THEN_NS) || has(7, 40000, 6061, THEN_NS));
    assert_false(has(7, 40000, 6060, THEN_NS + SECOND_NS) || has(7, 40000, 6060, THEN_NS - SECOND_NS));
    for (uint16_t port = 1; port < OWN_CONNECTIONS_KEPT; port++)
        own_connections_add(7, port, 6060, THEN_NS);
    assert_true(has(7, 40000, 6060, THEN_NS));
    own_connections_add(7, 40002, 6060, THEN_NS);
    assert_false(has(7, 40000, 6060, THEN_NS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_that_very_connection_is_known_until_it_is_forgotten)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
