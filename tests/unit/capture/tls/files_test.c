/* Where probes go in a file, and what is said of a process. Nothing here attaches one. */
#include <unistd.h>

#include "capture/tls/processes.h"
#include "capture/tls/reasons.h"
#include "capture/tls/sites.h"
#include "support/elf_image.h"
#include "support/unit.h"

#define TEXT(index) offsetof(struct elf_image, text[index])
#define GO_NAMES .names = {"main.main", "crypto/tls.(*Conn).Write", "crypto/tls.(*Conn).Read"}
#define NO_PID (1U << 23) /* above any that Linux gives */

static void needs_x86(void)
{
#ifndef __x86_64__
    print_message("TLS libraries are probed only on x86-64\n");
    skip();
#endif
}

static struct tls_sites sites_in(const struct elf_image *image)
{
    struct tls_sites sites;

    needs_x86();
    int descriptor = elf_image_save(image, sizeof *image);
    tls_sites_find(descriptor, &sites);
    close(descriptor);
    return sites;
}

static struct tls_sites sites_for(struct image_style style)
{
    struct elf_image image;

    elf_image_build(&image, &style);
    return sites_in(&image);
}

static void check_sites(struct tls_sites found, const struct tls_site *wanted, size_t count)
{
    assert_null(found.obstacle);
    assert_int_equal(found.count, count);
    for (size_t index = 0; index < count; index++) {
        assert_int_equal(found.sites[index].role, wanted[index].role);
        assert_int_equal(found.sites[index].offset, wanted[index].offset);
    }
}

static void check_obstacle(struct tls_sites found, const char *obstacle)
{
    assert_int_equal(found.count, 0);
    assert_string_equal(found.obstacle, obstacle);
}

#define END_BRANCH "\xf3\x0f\x1e\xfa"
#define GROW_STACK "\x48\x83\xec\x08"
#define PUSH "\x55"
#define CHECK_LENGTH "\x85\xd2\x78\x10"
#define SKIP_A_BYTE "\xeb\x01"
#define CLEAR_BUFFER "\x31\xf6"
#define CLEAR_COUNT "\x31\xc9"

/* The image's functions are SSL_read, SSL_write and SSL_read_ex. */
static struct tls_sites sites_with(struct slice read, struct slice write, struct slice read_ex)
{
    struct elf_image image;

    elf_image_build(&image, &(struct image_style){.names = {"SSL_read", "SSL_write", "SSL_read_ex"}});
    memcpy(image.text[0], read.data, read.length);
    memcpy(image.text[1], write.data, write.length);
    memcpy(image.text[2], read_ex.data, read_ex.length);
    return sites_in(&image);
}

static void check_places(struct tls_sites found, uint64_t read, uint64_t read_ex, uint64_t write)
{
    const struct tls_site wanted[] = {{TLS_SSL_READ, read},      {TLS_SSL_RETURN, read}, {TLS_SSL_READ_EX, read_ex},
                                      {TLS_SSL_RETURN, read_ex}, {TLS_SSL_WRITE, write}, {TLS_SSL_RETURN, write}};

    check_sites(found, wanted + (read ? 0 : 2), read ? 6 : 4);
}

static void openssl_gets_a_probe_for_each_function_that_it_has(void **state)
{
    const struct tls_site wanted[] = {{TLS_SSL_READ, TEXT(0) + IMAGE_CHECK_JUMP},
                                      {TLS_SSL_RETURN, TEXT(0) + IMAGE_CHECK_JUMP},
                                      {TLS_SSL_WRITE, TEXT(1) + IMAGE_CHECK_JUMP},
                                      {TLS_SSL_RETURN, TEXT(1) + IMAGE_CHECK_JUMP},
                                      {TLS_SSL_FREE, TEXT(2) + IMAGE_CHECK_JUMP}};

    check_sites(sites_for((struct image_style){.names = {"SSL_read", "SSL_write", "SSL_free"}}), wanted, 5);
    check_sites(sites_for((struct image_style){.names = {"SSL_read", "SSL_writer", "SSL_free"}}), NULL, 0);
}

static void a_probe_moves_to_a_push_but_never_past_a_change_of_stack_or_arguments(void **state)
{
    check_places(sites_with(SLICE(END_BRANCH PUSH), SLICE(CLEAR_COUNT PUSH), SLICE(PUSH)), TEXT(0) + 4, TEXT(2),
                 TEXT(1) + 2);
    check_places(sites_with(SLICE(GROW_STACK PUSH), SLICE(CLEAR_BUFFER PUSH), SLICE(CLEAR_COUNT PUSH)), TEXT(0),
                 TEXT(2), TEXT(1));
    check_places(sites_with(SLICE(SKIP_A_BYTE PUSH), SLICE(PUSH), SLICE(PUSH)), TEXT(0), TEXT(2), TEXT(1));
}

/* These call the byte behind SSL_write's first, from a call that is so many bytes into SSL_read or SSL_read_ex. */
#define READ_CALLS_AT_8 "\xe8\x14\x00\x00\x00"
#define READ_EX_CALLS_AT_4 "\xe8\xd8\xff\xff\xff"
#define READ_EX_CALLS_AT_8 "\xe8\xd4\xff\xff\xff"

static void thin_wrappers_share_a_probe_in_what_they_wrap(void **state)
{
    const struct slice plain = SLICE(GROW_STACK CHECK_LENGTH READ_CALLS_AT_8);
    const struct slice thin = SLICE(GROW_STACK READ_EX_CALLS_AT_4);
    const struct slice wrapped = SLICE(PUSH PUSH);

    check_places(sites_with(plain, wrapped, thin), 0, TEXT(1) + 1, TEXT(1));
    check_places(sites_with(SLICE(PUSH), wrapped, thin), TEXT(0), TEXT(1) + 1, TEXT(1));
    /* A call behind a check may be the report of an error. */
    check_places(sites_with(plain, wrapped, SLICE(GROW_STACK CHECK_LENGTH READ_EX_CALLS_AT_8)), TEXT(0), TEXT(2),
                 TEXT(1));
    check_places(sites_with(plain, SLICE(PUSH GROW_STACK), thin), TEXT(0), TEXT(2), TEXT(1));
}

static void go_is_probed_behind_the_stack_check_and_at_real_returns(void **state)
{
    const struct tls_site wanted[] = {{TLS_GO_WRITE, TEXT(1) + IMAGE_BEHIND_CHECK},
                                      {TLS_GO_READ, TEXT(2) + IMAGE_BEHIND_CHECK},
                                      {TLS_GO_READ_END, TEXT(2) + IMAGE_FIRST_RETURN},
                                      {TLS_GO_READ_END, TEXT(2) + IMAGE_SECOND_RETURN}};

    check_sites(sites_for((struct image_style){GO_NAMES, .go = 17}), wanted, 4);
    check_sites(sites_for((struct image_style){GO_NAMES, .go = 26}), wanted, 4);
    check_sites(sites_for((struct image_style){.names = {"main.main", "main.a", "main.b"}, .go = 26}), NULL, 0);
}

static void doubtful_code_gets_no_probe_and_a_reason(void **state)
{
    const struct image_style style = {GO_NAMES, .go = 22};
    struct elf_image image;

    check_obstacle(sites_for((struct image_style){GO_NAMES, .go = 16}), TLS_REASON_OLD_GO);
    elf_image_build(&image, &style);
    image.table[0]++;
    check_obstacle(sites_in(&image), TLS_REASON_UNKNOWN_GO);
    elf_image_build(&image, &style);
    image.text[2][3] = 0x18; /* not the stack guard */
    check_obstacle(sites_in(&image), TLS_REASON_UNKNOWN_GO);
    elf_image_build(&image, &style);
    image.text[2][IMAGE_FUNCTION_SIZE - 1] = 0xb8; /* an instruction that runs past the end */
    check_obstacle(sites_in(&image), TLS_REASON_UNKNOWN_GO);
    elf_image_build(&image, &style);
    image.header.e_machine = EM_AARCH64;
    check_obstacle(sites_in(&image), TLS_REASON_ARCHITECTURE);
}

static const char *reason_for(struct tls_processes *processes, uint32_t pid)
{
    const char *reason = NULL;

    return tls_processes_reason(processes, pid, &reason) ? reason : "unknown";
}

static void past_the_cap_processes_are_counted_and_ended_ones_make_room(void **state)
{
    struct tls_files *files = tls_files_create(&(struct tls_attach_options){0}, NULL);
    struct tls_processes *processes = tls_processes_create(files);
    const struct code_mapping gone = {.inode = 1, .path = ""};
    struct counters counters = {0};

    for (uint32_t pid = NO_PID + 1; pid <= NO_PID + TLS_MAX_PROCESSES + 3; pid++)
        tls_processes_add_mapping(processes, &(struct scanned_process){.pid = pid}, &gone);
    tls_processes_count(processes, &counters);
    assert_int_equal(counters_limit(&counters, "tls_processes"), 3);
    assert_string_equal(reason_for(processes, NO_PID + TLS_MAX_PROCESSES + 1), "unknown");

    tls_processes_end_round(processes);
    tls_processes_end_round(processes);
    assert_string_equal(reason_for(processes, NO_PID + 1), TLS_REASON_NOT_YET);
    tls_processes_add_mapping(processes, &(struct scanned_process){.pid = NO_PID}, &gone);
    assert_string_equal(reason_for(processes, NO_PID), TLS_REASON_NOT_YET);
    tls_processes_count(processes, &counters);
    assert_int_equal(counters_limit(&counters, "tls_processes"), 3);
    tls_processes_destroy(processes);
    tls_files_destroy(files);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(openssl_gets_a_probe_for_each_function_that_it_has),
        cmocka_unit_test(a_probe_moves_to_a_push_but_never_past_a_change_of_stack_or_arguments),
        cmocka_unit_test(thin_wrappers_share_a_probe_in_what_they_wrap),
        cmocka_unit_test(go_is_probed_behind_the_stack_check_and_at_real_returns),
        cmocka_unit_test(doubtful_code_gets_no_probe_and_a_reason),
        cmocka_unit_test(past_the_cap_processes_are_counted_and_ended_ones_make_room),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
