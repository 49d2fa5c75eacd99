#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proc/identity/home.h"
#include "proc/identity/name.h"
#include "support/unit.h"

#define DIGITS_52 "0123456789abcdef0123456789abcdef0123456789abcdef0123"
#define FIRST "3f9c2a1b7d40"
#define SECOND "77aa00bb11cc"
#define ID FIRST DIGITS_52
#define OTHER_ID SECOND DIGITS_52
#define POD "0b2c4d6e-1111-2222-3333-444455556666"
#define POD_SLICE "kubepods-burstable-pod0b2c4d6e_1111_2222_3333_444455556666.slice"

static void programs_get_the_name_that_a_person_uses(void **state)
{
    /* Arguments divided by `|`, the executable, comm and the name. The working directory is `shop`. */
    static const char *const cases[][4] = {
        {"/usr/bin/curl|-s|http://x/", "curl", "curl", "curl"},
        {"python3|-u|-X|dev|-Wignore|/srv/orders.py|-m|x", "python3.11", "worker-1", "orders.py"},
        {"/venv/bin/python3.13t|-um|http.server|80", "python3.13t", "", "http.server"},
        {"python|-mcelery", "python3.11", "", "celery"},
        {"python3|-Ic|import x|y.py", "python3.11", "", "python -c"},
        {"python3|-|y.py", "python3.11", "", "python -"},
        {"/usr/bin/python3|/usr/bin/gunicorn|app:app", "python3.11", "gunicorn", "gunicorn"},
        {"/opt/my env/bin/python|my job.py", "python3.11", "python", "my job.py"},
        {"tool|job.py", "python3.11", "tool", "job.py"},
        {"python3|main.py", "python3.11", "", "shop/main.py"},
        {"python3|./app.py", "python3.11", "", "shop/app.py"},
        {"python3|/srv/pay/lib/..//app.py", "python3.11", "", "pay/app.py"},
        {"python3|../app.py", "python3.11", "", "app.py"},
        {"python3|/app.py", "python3.11", "", "app.py"},
        {"node|-r|dotenv/config|--max-old-space-size=90|cart/index.js", "node", "MainThread", "cart/index.js"},
        {"node|.", "node", "", "shop"},
        {"node /srv/cart/index.js|||", "node", "node /srv/cart/", "cart/index.js"},
        {"api||||", "node", "api", "api"},
        {"node2vec|graph.txt", "node2vec", "", "node2vec"},
        {"deno|run|-A|--config|deno.json|serve.ts", "deno", "", "serve.ts"},
        {"bun|run|index.js", "bun", "", "shop/index.js"},
        {"ruby3.1|-I|lib|-rjson|-W0|bin/rails", "ruby3.1", "", "rails"},
        {"perl|-Mfeature=say|-w|poll.pl", "perl", "", "poll.pl"},
        {"php8.2|-d|a=b|-f|cron.php", "php8.2", "", "cron.php"},
        {"java|-Xmx1g|@options|-jar|/opt/pay.jar|run", "java", "", "pay.jar"},
        {"java|-ea|-cp|a.jar:b.jar|com.shop.Main", "java", "", "com.shop.Main"},
        {"java|-p|mods|--module=com.shop/com.shop.Main", "java", "", "com.shop"},
        {"java|-cp|a.jar:b.j", "java", "", "java"},
        {"dotnet|exec|--depsfile|d.json|Shop.dll", "dotnet", "", "Shop.dll"},
        {"bash|-euo|pipefail|+x|./backup.sh", "bash", "", "backup.sh"},
        {"sh|-ec|curl x", "dash", "", "sh"},
        {"-bash", "bash", "bash", "bash"},
        {"nginx: worker process||", "nginx", "nginx", "nginx"},
        {"nginx: master process /usr/sbin/nginx -g daemon on;", "nginx", "nginx", "nginx"},
        {"postgres: 15/main: user db [local] idle", "postgres", "postgres", "postgres"},
        {"/usr/bin/postmaster|-D|x", "postgres", "postmaster", "postgres"},
        {"php-fpm: pool www", "php-fpm8.2", "php-fpm8.2", "php-fpm"},
        {"/usr/bin/redis-server *:6379", "redis-check-rdb", "redis-server", "redis-server"},
        {"sshd: user@pts/0", "sshd", "sshd", "sshd"},
        {"gunicorn: worker [shop]", "python3.11", "gunicorn: worke", "gunicorn"},
        {"worker 3 idle", "mailer (deleted)", "mailer", "mailer"},
        {"/opt/a b/my server|-v", "my server", "my server", "my server"},
        {"/proc/self/exe|child", "a-name-longer-than-comm", "exe", "a-name-longer-than-comm"},
        {"", "a-name-longer-than-comm (deleted)", "a-name-longer-t", "a-name-longer-than-comm"},
        {"wget|x", "busybox", "wget", "wget"},
        {"/bin/busybox|httpd|-f", "busybox", "busybox", "httpd"},
        {"/lib64/ld-linux-x86-64.so.2|--library-path|lib|bin/python3|a.py", "ld-linux-x86-64.so.2", "", "a.py"},
        {"", "", "kworker/0:1", "kworker/0:1"},
        {"", "", "", "unknown"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char arguments[256];
        char name[NAME_SIZE];
        struct slice script;
        struct process_facts facts = {.arguments = {arguments, strlen(cases[i][0])},
                                      .executable_path = slice_of(cases[i][1]),
                                      .command = slice_of(cases[i][2]),
                                      .folder_path = SLICE("shop")};

        for (size_t at = 0; at < facts.arguments.length; at++)
            arguments[at] = cases[i][0][at] == '|' ? '\0' : cases[i][0][at];
        assert_string_equal(name_process(&facts, name, &script), cases[i][3]);
        while (facts.arguments.length--)
            assert_string_not_equal(name_process(&facts, name, &script), "");
    }
}

static struct process *create(struct process_namer *namer, const char *cgroup, const char *hostname)
{
    return process_create(namer, &(struct process_facts){.arguments = SLICE("nginx\0"),
                                                         .cgroup = slice_of(cgroup),
                                                         .hostname = slice_of(hostname)});
}

static void cgroups_give_container_pod_unit_and_home(void **state)
{
    static const struct {
        const char *path, *hostname, *container, *pod_uid, *unit, *home;
    } cases[] = {
        {"/", "", "", "", "", ""},
        {"/system.slice/nginx.service/workers", "box", "", "", "nginx.service", "nginx.service"},
        {"/user.slice/user-7.slice/session-3.scope", "", "", "", "", ""},
        {"/user.slice/user-7.slice/user@7.service/app.slice/vte-spawn-1.scope", "", "", "", "", ""},
        {"user@7.service/app.slice/a.service", "", "", "", "a.service", "user@7.service/a.service"},
        {"sshd@3-10.0.0.1:22-10.0.0.2:9.service", "", "", "", "sshd@3-10.0.0.1:22-10.0.0.2:9.service", "sshd"},
        {"postgresql@15-main.service", "", "", "", "postgresql@15-main.service", "postgresql@15-main.service"},
        {"/system.slice/docker-" ID ".scope", FIRST, FIRST, "", "", "container:" FIRST},
        {"/docker/" ID, "web", FIRST, "", "", "host:web"},
        {"/docker/" OTHER_ID "/docker/" ID, SECOND, FIRST, "", "", "container:" FIRST},
        {"/docker/" ID "/system.slice/a.service", "", FIRST, "", "a.service", "container:" FIRST "/a.service"},
        {"/machine.slice/libpod-" ID ".scope/container", "", FIRST, "", "", "container:" FIRST},
        {"/machine.slice/libpod-conmon-" ID ".scope", "", "", "", "", ""},
        {"/system.slice/web.service/libpod-payload-" ID, "", FIRST, "", "web.service", "web.service"},
        {"/kubepods/burstable/pod" POD "/crio-" ID, "web-0", FIRST, POD, "", "pod:" POD},
        {POD_SLICE "/cri-containerd-" ID ".scope", "", FIRST, POD, "", "pod:" POD},
        {"/system.slice/containerd.service/" POD_SLICE ":cri-containerd:" ID, "", FIRST, POD, "", "pod:" POD},
        {"/lxc.payload.db/init.scope", "", "", "", "", "lxc.payload.db"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct process_namer *namer = process_namer_create();
        struct process *process = create(namer, cases[i].path, cases[i].hostname);

        process_namer_destroy(namer);
        assert_string_equal(process->container, cases[i].container);
        assert_string_equal(process->pod_uid, cases[i].pod_uid);
        assert_string_equal(process->unit, cases[i].unit);
        assert_string_equal(process->home, cases[i].home);
        process_release(process);
    }
}

static void version_1_lines_serve_where_version_2_says_less(void **state)
{
    assert_slice(cgroup_choose_path(SLICE("3:cpu:/docker/" ID "\n0::/system.slice/containerd.service\n")),
                 "/docker/" ID);
    assert_slice(cgroup_choose_path(SLICE("2:cpu:/a.service\n1:name=systemd:/b.service\n0::/\n")), "/b.service");
    assert_slice(cgroup_choose_path(SLICE("2:cpu:/a.service\n0::/session-1.scope\n")), "/session-1.scope");
}

/* An empty `path` is the cgroup root, which exists: that container counts as living. */
static const char *home_of(struct homes *homes, unsigned container, const char *path, const char *hostname)
{
    static struct process_files scratch;
    static char home[HOME_SIZE];
    struct cgroup_place place = {.container_path = slice_of(path)};

    snprintf(place.container, sizeof place.container, "%012x", container);
    homes_find(homes, &scratch, &(struct process_facts){.hostname = slice_of(hostname)}, &place, "nginx", home);
    return home;
}

static void a_steady_name_survives_restarts_but_merges_no_containers(void **state)
{
    static struct homes homes = {.hostname = "machine"};

    if (access("/sys/fs/cgroup", F_OK)) {
        print_message("skipped: there is no /sys/fs/cgroup\n");
        skip();
    }
    assert_string_equal(home_of(&homes, 1, "gone", "machine"), "container:000000000001");
    assert_string_equal(home_of(&homes, 1, "gone", "web"), "host:web");
    assert_string_equal(home_of(&homes, 2, "", "web"), "host:web");
    assert_string_equal(home_of(&homes, 3, "", "web"), "host:web/container:000000000003");
    for (unsigned container = 4; container < HOME_MAX_CLAIMS + 20; container++) {
        assert_string_not_equal(home_of(&homes, container, "", "web"), "host:web");
        assert_string_equal(home_of(&homes, 2, "", "web"), "host:web");
    }
    assert_int_equal(homes.count, HOME_MAX_CLAIMS);
}

static void users_have_names_or_digits(void **state)
{
    static const struct {
        uint32_t uid;
        const char *name;
    } users[] = {{0, "root"}, {1U << 31, "2147483648"}, {0, "root"}}; /* they share a slot */
    struct process_namer *namer = process_namer_create();

    for (size_t i = 0; i < ARRAY_LENGTH(users); i++) {
        struct process *process = process_create(namer, &(struct process_facts){.uid = users[i].uid});
        process_release(process_hold(process));
        assert_string_equal(process->user, users[i].name);
        process_release(process);
    }
    process_namer_destroy(namer);
}

static void proc_gives_the_arguments_that_a_probe_cut(void **state)
{
    struct process_namer *namer = process_namer_create();
    char command[2100] = "sh";
    char *option = command + 3;
    int input[2];
    int output[2];

    memset(option, 'e', 2000);
    option[0] = '-';
    assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    assert_int_equal(pipe2(output, O_CLOEXEC), 0);
    pid_t child = fork();
    if (!child) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        _exit(execl("/bin/sh", "sh", option, "/dev/stdin", NULL));
    }
    close(output[1]);
    assert_int_equal(write(input[1], "echo\n", 5), 5);
    assert_int_equal(read(output[0], (char[1]){0}, 1), 1);

    struct process *whole = process_read(namer, child);
    struct process *cut = process_create(namer, &(struct process_facts){.pid = child, .arguments = {command, 1024}});
    close(input[1]);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_string_equal(whole->name, "stdin");
    assert_int_equal(whole->pid, child);
    assert_string_equal(cut->name, "stdin");
    assert_null(process_read(namer, child));
    process_release(whole);
    process_release(cut);
    process_namer_destroy(namer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_get_the_name_that_a_person_uses),
        cmocka_unit_test(cgroups_give_container_pod_unit_and_home),
        cmocka_unit_test(version_1_lines_serve_where_version_2_says_less),
        cmocka_unit_test(a_steady_name_survives_restarts_but_merges_no_containers),
        cmocka_unit_test(users_have_names_or_digits),
        cmocka_unit_test(proc_gives_the_arguments_that_a_probe_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
