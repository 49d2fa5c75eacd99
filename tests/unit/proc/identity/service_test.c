#include <stdio.h>

#include "base/macros.h"
#include "config/config.h"
#include "naming/naming.h"
#include "proc/identity/process.h"
#include "support/unit.h"

#define ID "3f9c2a1b7d400123456789abcdef0123456789abcdef0123456789abcdef0123"
#define DOCKER "/system.slice/docker-" ID ".scope"
#define POD "/kubepods/pod0b2c4d6e-1111-2222-3333-444455556666/" ID

struct example {
    const char *arguments; /* divided by `|` */
    const char *folder;
    const char *service;
    bool parts_nodes;
    const char *cgroup;
    const char *hostname;
    const char *variable;
};

static struct process *create(struct example example)
{
    struct process_namer *namer = process_namer_create();
    char arguments[256];
    struct process_facts facts = {.arguments = {arguments, strlen(example.arguments) + 1},
                                  .folder_path = slice_of(example.folder),
                                  .cgroup = slice_of(example.cgroup ? example.cgroup : "/"),
                                  .hostname = slice_of(example.hostname ? example.hostname : "")};

    snprintf(arguments, sizeof arguments, "%s", example.arguments);
    for (char *bar = arguments; (bar = strchr(bar, '|'));)
        *bar++ = '\0';
    process_facts_take_variable(&facts, slice_of(example.variable ? example.variable : ""));
    struct process *process = process_create(namer, &facts);
    process_namer_destroy(namer);
    return process;
}

static void check(const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        struct process *process = create(*example);
        if (strcmp(process->service, example->service) != 0 || process->service_parts_nodes != example->parts_nodes)
            fail_msg("%s in %s: %s, %d", example->arguments, example->folder, process->service,
                     process->service_parts_nodes);
        process_release(process);
    }
}

#define CHECK(...)                                                                                                     \
    check((const struct example[]){__VA_ARGS__}, sizeof((const struct example[]){__VA_ARGS__}) / sizeof(struct example))
#define OWN(words, cwd, wanted)                                                                                        \
    {                                                                                                                  \
        .arguments = (words), .folder = (cwd), .service = (wanted), .parts_nodes = true                                \
    }
#define SAME(words, cwd, wanted, ...)                                                                                  \
    {                                                                                                                  \
        .arguments = (words), .folder = (cwd), .service = (wanted), __VA_ARGS__                                        \
    }

static void a_launcher_is_named_after_its_application(void **state)
{
    CHECK(OWN("python3|/usr/bin/gunicorn|-b|unix:app.sock|-w|4|billing:app", "/srv", "billing"),
          OWN("python3|-m|gunicorn|--user|www|--preload|orders.wsgi|--workers|2", "/", "orders"),
          OWN("python3|gunicorn|-c|python:settings|shop.api:create_app(debug=1)", "/", "shop"),
          OWN("python3|gunicorn|--name=till|billing:app", "/", "till"),
          OWN("python3|gunicorn|billing:admin", "/", "billing:admin"),
          OWN("gunicorn: worker [orders.wsgi:application]", "/", "orders"),
          OWN("gunicorn: worker [gunicorn]", "/srv/till", "till"),
          OWN("python3|/srv/.venv/bin/uvicorn|--host|localhost|app.main:app", "/srv/search", "search"),
          OWN("python3|-m|celery|-A|mailer.celery|worker", "/", "mailer"),
          OWN("python3|celery|--app=mailer|beat", "/", "mailer"),
          OWN("[celeryd: celery@a:MainProcess] -active- (-Amailer)", "/", "mailer"),
          OWN("php-fpm: pool shop", "/", "shop"), SAME("php-fpm: pool www", "/srv/shop", "php-fpm"),
          SAME("php-fpm: master process (/etc/fpm.conf)", "/", "php-fpm"),
          OWN("postgres: 15/main: user db [local] idle", "/var/lib/postgresql/15/main", "postgres/15/main"),
          OWN("/usr/bin/postgres|-D|.", "/srv/orders/data", "postgres/orders"),
          SAME("postgres", "/var/lib/postgresql/data", "postgres"),
          SAME("postgres", "/var/lib/postgresql/data", "ordersdb", .cgroup = DOCKER, .hostname = "ordersdb"));
}

static void a_common_name_gives_way_to_the_home_or_the_project(void **state)
{
    CHECK(OWN("node|server.js", "/srv/cart", "cart"), OWN("node|dist/index.js", "/srv/cart/releases/20260101", "cart"),
          OWN("node|/opt/cart/bin/www", "/root", "cart"), OWN("node|../search/./server.js", "/srv/cart", "search"),
          OWN("node|/srv/cart/node_modules/x/lib/main.js", "/", "cart"),
          OWN("next-server (v15)", "/srv/front", "front"), OWN("npm start", "/srv/cart", "cart"),
          OWN("java|-jar|build/libs/app.jar", "/home/ci/pay", "pay"), OWN("node|server.js", "/opt/app", "app"),
          SAME("node|server.js", "/", "server.js"), SAME("python3|main.py", "/srv/shop", "shop"),
          SAME("python3|server.py", "/srv/shop", "server.py"),
          SAME("java|-jar|pay.jar", "/srv/shop", "pay.jar", .cgroup = "/system.slice/till.service"),
          SAME("node|server.js", "/srv/x", "cart", .cgroup = "/system.slice/cart.service"),
          SAME("./server", "/srv/x", "app@cart", .cgroup = "/system.slice/app@cart.service"),
          SAME("node|server.js", "/srv/x", "x", .parts_nodes = true, .cgroup = "/system.slice/pm2-root.service"),
          SAME("node|server.js", "/app", "server.js@3f9c2a1b7d40", .cgroup = DOCKER, .hostname = "3f9c2a1b7d40"),
          SAME("node|server.js", "/app", "cart-web", .cgroup = POD, .hostname = "cart-web-5d9f7c8b6d-x2x7k"),
          SAME("node|server.js", "/app", "cart-0", .cgroup = POD, .hostname = "cart-0"));
}

static void the_environment_comes_first(void **state)
{
    CHECK(SAME("python3|gunicorn|a:app", "/", "pay", .parts_nodes = true, .variable = "OTEL_SERVICE_NAME=pay"),
          SAME("nginx", "/", "nginx", .variable = "OTEL_SERVICE_NAME=nginx"),
          SAME("nginx", "/", "nginx", .variable = "OTEL_SERVICE_NAME="),
          SAME("nginx", "/", "nginx", .variable = "OTEL_SERVICE_NAMES=x"),
          SAME("nginx", "/", "check out", .parts_nodes = true,
               .variable = "OTEL_RESOURCE_ATTRIBUTES=my.service.name=x, service.name = check%20out,a=b"));
}

static void install(const char *text)
{
    struct error error;
    struct config *config = config_parse("names", slice_of(text), &error);

    naming_install(naming_from_document(config_root(config), &error));
    config_destroy(config);
}

static void a_rule_comes_before_all_and_can_be_taken_back(void **state)
{
    install("services: [{name: never, match: {cmdline: orders, unit: .}},"
            "           {name: checkout, match: {cmdline: 'gunicorn orders\\.wsgi$', cwd: ^/srv$, user: root}},"
            "           {name: boxed, match: {container: ^cart$}}, {name: nginx, match: {cmdline: nginx}}]");
    CHECK(SAME("nginx", "/", "nginx"),
          SAME("redis", "/", "boxed", .parts_nodes = true, .cgroup = DOCKER, .hostname = "cart"));
    struct process *process = create((struct example){
        .arguments = "python3|gunicorn|orders.wsgi", .folder = "/srv", .variable = "OTEL_SERVICE_NAME=pay"});
    assert_string_equal(process->service, "checkout");
    naming_install(NULL);
    process_rename(process);
    assert_string_equal(process->service, "pay");
    process_release(process);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launcher_is_named_after_its_application),
        cmocka_unit_test(a_common_name_gives_way_to_the_home_or_the_project),
        cmocka_unit_test(the_environment_comes_first),
        cmocka_unit_test(a_rule_comes_before_all_and_can_be_taken_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
