#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "privilege/call_filter.h"
#include "privilege/helper.h"
#include "privilege/work.h"
#include "support/unit.h"

#define ALL_WORK (~0U)

static const char *const INPUTS[] = {"/dev/null"};

static bool is_allowed(unsigned work, struct errand errand, int given)
{
    return duty_is_allowed(&(struct helper_brief){work, INPUTS, 1, "/dev/zero", NULL}, &errand, given);
}

static void the_helper_does_only_what_the_command_line_implies(void **state)
{
    assert_true(is_allowed(ALL_WORK, (struct errand){ERRAND_OPEN_INPUT, .name = "/dev/null"}, -1));
    assert_false(is_allowed(ALL_WORK, (struct errand){ERRAND_OPEN_INPUT, .name = "/dev/zero"}, -1));
    assert_true(is_allowed(ALL_WORK, (struct errand){ERRAND_REMOVE_OUTPUT, .name = "/dev/zero"}, -1));
    assert_false(is_allowed(ALL_WORK, (struct errand){ERRAND_REMOVE_OUTPUT, .name = "/dev/null"}, -1));
    assert_false(is_allowed(ALL_WORK, (struct errand){.kind = ERRAND_SEAL_OUTPUT}, STDERR_FILENO));
    assert_false(is_allowed(ALL_WORK, (struct errand){.kind = ERRAND_KIND_COUNT}, -1));
    for (uint32_t kind = 0; kind < ERRAND_KIND_COUNT; kind++)
        assert_int_equal(is_allowed(WORK_PROCESSES | WORK_EBPF, (struct errand){.kind = kind}, -1),
                         kind == ERRAND_UNAME);
}

static void the_helper_takes_only_narrow_arguments(void **state)
{
    int proc = open("/proc/self", O_PATH | O_CLOEXEC);
    int other = open("/", O_PATH | O_CLOEXEC);
    struct errand event = {ERRAND_OPEN_EVENT, .event = {.type = PERF_TYPE_SOFTWARE, .size = sizeof event.event}};

    assert_true(is_allowed(ALL_WORK, (struct errand){ERRAND_OPEN_IN_PROC, .name = "stack"}, proc));
    assert_true(is_allowed(ALL_WORK, (struct errand){ERRAND_OPEN_IN_PROC, .name = "7f00-7f10"}, proc));
    assert_false(is_allowed(ALL_WORK, (struct errand){ERRAND_OPEN_IN_PROC, .name = "mem"}, proc));
    assert_false(is_allowed(ALL_WORK, (struct errand){ERRAND_OPEN_IN_PROC, .name = "stack"}, other));
    assert_true(is_allowed(ALL_WORK, (struct errand){ERRAND_CREATE_JVM_FILE, .name = "talkmap-1.jfr"}, other));
    assert_false(is_allowed(ALL_WORK, (struct errand){ERRAND_CREATE_JVM_FILE, .name = "talkmap-/../a"}, other));
    assert_false(is_allowed(ALL_WORK, (struct errand){ERRAND_REMOVE_JVM_FILE, .name = "a"}, other));
    assert_false(is_allowed(ALL_WORK, (struct errand){ERRAND_CONNECT_TO_JVM, .name = "a.sock"}, other));
    assert_true(is_allowed(WORK_PCAP, (struct errand){ERRAND_OPEN_SOCKET, .numbers = {AF_NETLINK, NETLINK_ROUTE}}, -1));
    assert_false(is_allowed(WORK_PCAP, (struct errand){ERRAND_OPEN_SOCKET, .numbers = {AF_INET}}, -1));
    assert_false(is_allowed(ALL_WORK, (struct errand){ERRAND_OPEN_SOCKET, .numbers = {AF_PACKET}}, -1));
    assert_true(is_allowed(ALL_WORK, event, -1));
    event.event.type = PERF_TYPE_BREAKPOINT;
    assert_false(is_allowed(ALL_WORK, event, -1));
    close(proc);
    close(other);
}

static void assert_in_child(bool (*holds)(void))
{
    pid_t child = fork();
    int status = -1;

    if (!child)
        _exit(!holds());
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool helper_answers_and_refuses(void)
{
    struct errand_answer answer;
    struct error error;

    if (!helper_start(&(struct helper_brief){WORK_FOREIGN_INPUT, INPUTS, 1, NULL, NULL}, 0, &error))
        return false;
    int refused = helper_ask(&(struct errand){ERRAND_OPEN_INPUT, .name = "/dev/zero"}, -1, &answer);
    if (refused >= 0 || answer.cause != EPERM)
        return false;
    return !read(helper_ask(&(struct errand){ERRAND_OPEN_INPUT, .name = "/dev/null"}, -1, &answer), &error, 1);
}

static void a_refusal_leaves_the_helper_at_work(void **state)
{
    assert_in_child(helper_answers_and_refuses);
}

static bool is_unknown(long result)
{
    return result < 0 && errno == ENOSYS;
}

/* Without the filter, each of these would succeed or fail otherwise. */
static bool filter_refuses(void)
{
    struct error error;

    return call_filter_install(0, &error) && is_unknown(execl("", "", NULL)) && is_unknown(unshare(0)) &&
           is_unknown(setns(-1, 0)) && is_unknown(socket(AF_INET, SOCK_STREAM, 0)) &&
           is_unknown(ioctl(-1, TIOCSTI, "")) && is_unknown(syscall(SYS_bpf, -1, NULL, 0)) &&
           is_unknown(syscall(SYS_clone, CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0)) && !access("/", F_OK);
}

static void an_unknown_call_fails_and_kills_nothing(void **state)
{
    assert_in_child(filter_refuses);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_helper_does_only_what_the_command_line_implies),
        cmocka_unit_test(the_helper_takes_only_narrow_arguments),
        cmocka_unit_test(a_refusal_leaves_the_helper_at_work),
        cmocka_unit_test(an_unknown_call_fails_and_kills_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
