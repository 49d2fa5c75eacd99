#include "naming/naming.h"

#include <arpa/inet.h>

#include "base/macros.h"
#include "config/config.h"
#include "support/tracking.h"
#include "support/unit.h"

static struct naming *parse(const char *text, struct error *error)
{
    struct config *config = config_parse("names", slice_of(text), error);
    struct naming *naming = naming_from_document(config_root(config), error);

    config_destroy(config);
    return naming;
}

static void install(const char *text)
{
    struct error error;
    struct naming *naming = parse(text, &error);

    if (!naming)
        fail_msg("%s", error.text);
    naming_install(naming);
}

static void check_address(const char *ip, uint16_t port, const char *hostname, const char *wanted)
{
    unsigned char six[16];
    struct address address = inet_pton(AF_INET6, ip, six) == 1 ? address_from_ipv6(six, port) : address_at(ip, port);
    char service[SERVICE_SIZE] = "";

    assert_int_equal(naming_find_address(&address, hostname, service), *wanted != '\0');
    assert_string_equal(service, wanted);
}

static void addresses_are_named_by_network_port_and_host(void **state)
{
    install("services:\n"
            "- {name: local, match: {cmdline: .}}\n"
            "- {name: cards, match: {address: 203.0.113.64/26, port: 443}}\n"
            "- {name: six, match: {address: '::/0'}}\n"
            "- {name: mail, match: {hostname: '*.Mail.test'}}\n"
            "- {name: store, match: {hostname: 's3\\.'}}\n"
            "- {name: one, match: {address: 192.0.2.7}}\n");
    check_address("203.0.113.127", 443, "", "cards");
    check_address("203.0.113.128", 443, "", "");
    check_address("203.0.113.127", 0, "", "");
    check_address("2001:db8::1", 80, "", "six");
    check_address("192.0.2.1", 25, "eu.mail.test", "mail");
    check_address("192.0.2.1", 25, "eu.mail.test.evil.test", "");
    check_address("192.0.2.1", 25, "eu.mailxtest", "");
    check_address("192.0.2.1", 80, "b.s3.test", "store");
    check_address("192.0.2.7", 0, "", "one");
    naming_install(NULL);
}

static void the_first_route_that_fits_names_a_request(void **state)
{
    static const char *const cases[][3] = {
        {"GET", "/users/me/repos", "GET /users/me/repos"},
        {"PUT", "/users/me/repos", "PUT /users/{login}/repos"},
        {"GET", "/users/ada/repos/?page=/2", "GET /users/{login}/repos"},
        {"GET", "http://shop.test/users/ada/repos", "GET /users/{login}/repos"},
        {"GET", "/files/a/b.txt", "GET /files/{path...}"},
        {"GET", "/", "GET /"},
        {"GET", "/users//repos", ""},
        {"GET", "/users/ada", ""},
        {"GET", "/users/ada/repos/1", ""},
        {"OPTIONS", "*", ""},
    };
    char text[NAMING_ENDPOINT_SIZE];

    install("routes: [/, GET /users/me/repos, '/users/{login}/repos', '/files/{path...}']");
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        struct slice found = naming_find_route(slice_of(cases[index][0]), slice_of(cases[index][1]), text);
        if (!slice_equals(found, slice_of(cases[index][2])))
            fail_msg("%s: %.*s", cases[index][1], (int)found.length, found.data);
    }
    naming_install(NULL);
}

static void a_fault_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"service: []", "did you mean 'services'"},
        {"services: [{name: a}]", "needs 'match'"},
        {"services: [{match: {exe: a}}]", "needs 'name'"},
        {"services: [{name: a, match: {}}]", "'match' is empty"},
        {"services: [{name: a, cwd: x}]", "inside 'match'"},
        {"services: [{name: a, match: {exe: (}}]", "parenthesis"},
        {"services: [{name: a, match: {exe: a, port: 1}}]", "can't go with"},
        {"services: [{name: a, match: {address: 10.0.0.0/33}}]", "must be like"},
        {"services: [{name: a, match: {address: '10.0.0.1:80'}}]", "a port goes in"},
        {"services: [{name: a, match: {port: 0}}]", "65535"},
        {"routes: [users]", "must begin with /"},
        {"routes: ['/a/*']", "whole segments"},
        {"routes: ['/a/{b...}/c']", "only at its end"},
        {"routes: ['/a?b']", "no query"},
    };
    char many[sizeof "routes: []" + 2 * ((size_t)NAMING_MAX_ROUTES + 1)] = "routes: [";
    struct error error;

    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        assert_null(parse(cases[index][0], &error));
        if (!strstr(error.text, cases[index][1]) || !strstr(error.text, "names:1: "))
            fail_msg("%s: %s", cases[index][0], error.text);
    }
    char *end = many + strlen(many);
    for (size_t index = 0; index <= NAMING_MAX_ROUTES; index++)
        end = stpcpy(end, "/,");
    *end = ']';
    assert_null(parse(many, &error));
    assert_non_null(strstr(error.text, "over 1024"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_named_by_network_port_and_host),
        cmocka_unit_test(the_first_route_that_fits_names_a_request),
        cmocka_unit_test(a_fault_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
