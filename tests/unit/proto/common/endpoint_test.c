#include "proto/common/endpoint.h"

#include "base/macros.h"
#include "support/unit.h"

static void check_path(const char *target, const char *wanted)
{
    char text[ENDPOINT_MAX_LENGTH];

    assert_slice(slice_skip(endpoint_from_uri(SLICE("GET"), slice_of(target), text), strlen("GET ")), wanted);
}

static void ids_are_folded(void **state)
{
    static const char *const IDS[] = {
        "/7",
        "/-12.5",
        "/1,2,3",
        "/2026-12-25",
        "/2026-12-25T10:00:00Z",
        "/192.0.2.7",
        "/123e4567-e89b-12d3-a456-426614174000",
        "/3f9c2a1b7d40",
        "/deadbeefdeadbeef",
        "/ORD-20931",
        "/01ARZ3NDEKTSV4RRFFQ69G5FAV",
        "/cus_NffrFeUfNV2Hib9xQ",
        "/cus_NffrFeUfNV2Hib",
        "/cus_QXg1o8vcGmoR",
        "/cs_test_a1YSurlnyQCN",
        "/someone@example.com",
        "/someone%40example.com",
    };

    for (size_t index = 0; index < ARRAY_LENGTH(IDS); index++)
        check_path(IDS[index], "/{id}");
    check_path("/v1/users/17/orders/42/", "/v1/users/{id}/orders/{id}/");
    check_path("/photos/17.jpg", "/photos/{id}.jpg");
    check_path("/jobs/17:cancel", "/jobs/{id}:cancel");
    check_path("/assets/index-BxK3_a9Z.js", "/assets/{id}.js");
    check_path("/assets/vendor-D-wq7Rz_.css", "/assets/{id}.css");
    check_path("/static/main.fe2abcda.chunk.js", "/static/{id}.js");
    check_path("/chunk-5FQGJX7Z.js.map", "/{id}.map");
}

static void words_are_kept(void **state)
{
    static const char *const PATHS[] = {
        "/",
        "*",
        "//a//",
        "/v1.41/v2beta1/oauth2/s3/ec2/i18n/sha256/base64/x86_64/2fa",
        "/feed/decade/facade",
        "/getUserByEmailAddress/internationalization",
        "/helloworld.Greeter/SayHello",
        "/.well-known/openid-configuration",
        "/index.html",
        "/jquery-3.6.0.min.js/Inter-SemiBold.woff2/fa-v4-shims.js/icon-192x192.png/skill-strength.svg",
        "/user_settings/api_getUserByID/team_strengths/sso_SAMLResponse",
        "/caf%C3%A9/%E6%97%A5%E6%9C%AC/two%20words",
    };

    for (size_t index = 0; index < ARRAY_LENGTH(PATHS); index++)
        check_path(PATHS[index], PATHS[index]);
}

static void only_the_path_is_named(void **state)
{
    char text[ENDPOINT_MAX_LENGTH];

    check_path("/a?next=/b/1", "/a");
    check_path("/a#part", "/a");
    check_path("/a;jsessionid=1/2;v=3?x", "/a/{id}");
    check_path("http://user:secret@host:8080/a/1?x", "/a/{id}");
    check_path("https://host?x=/y", "/");
    assert_slice(endpoint_from_uri(SLICE("CONNECT"), SLICE("user:secret@192.0.2.7:443"), text),
                 "CONNECT 192.0.2.7:443");
}

static void a_long_name_is_cut_between_characters(void **state)
{
    char target[1000] = "/x";
    char text[ENDPOINT_MAX_LENGTH];

    for (size_t at = 2; at + 2 < sizeof target; at += 2) {
        target[at] = '\xc3';
        target[at + 1] = '\xa9';
    }
    struct slice name = endpoint_from_uri(SLICE("GET"), slice_of(target), text);
    assert_int_equal(name.length, ENDPOINT_MAX_LENGTH - 1);
    assert_slice(slice_skip(name, name.length - 5), "\xc3\xa9...");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_are_folded),
        cmocka_unit_test(words_are_kept),
        cmocka_unit_test(only_the_path_is_named),
        cmocka_unit_test(a_long_name_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
