#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/macros.h"
#include "proc/procfs/rooted_file.h"
#include "support/tracee.h"
#include "support/unit.h"
#include "symbols/elf/process_version.h"
#include "symbols/names/demangle.h"
#include "symbols/names/kernel_names.h"
#include "symbols/names/perf_map.h"

#define BUILD "gcc -O1 $PROGRAMS/traps.c "
#define NAMED "main;outer;inner;"
#define COMPILED_AT 0x70000000

static int set_up(void **state)
{
    *state = symbol_cache_create(SYMBOL_CACHE_DEFAULT_BYTES);
    if (tracee_enter_folder(state))
        return -1;
    shell(BUILD "-o full && " BUILD "-static -o static");
    return 0;
}

static int tear_down(void **state)
{
    symbol_cache_destroy(*state);
    return tracee_leave_folder(state);
}

static void assert_stack(struct symbol_cache *cache, const char *command, const char *part)
{
    struct tracee *tracee = tracee_start(cache, command, false);

    assert_contains(tracee_stack(tracee), part);
    tracee_close(tracee);
}

static void a_stripped_function_does_not_take_its_neighbours_name(void **state)
{
    shell(BUILD "-rdynamic -s -o bare");
    assert_stack(*state, "./bare exported", "main;[bare];exported;");
    assert_stack(*state, "./bare inner", "main;[bare];[bare];");
    shell(BUILD "-rdynamic -o partly && strip --keep-symbol=outer partly");
    assert_stack(*state, "./partly exported", "main;outer;exported;");
}

static void a_debug_link_counts_only_if_it_matches(void **state)
{
    static const char *const ids[] = {"sha1", "none"};

    for (size_t index = 0; index < ARRAY_LENGTH(ids); index++) {
        shell(BUILD "-Wl,--build-id=%s -o linked && mkdir -p .debug && objcopy --only-keep-debug linked .debug/names &&"
                    "objcopy --strip-all --add-gnu-debuglink=.debug/names linked && cp linked again",
              ids[index]);
        assert_stack(*state, "./linked inner", NAMED);
        shell("rm .debug/names && " BUILD "-O0 -o .debug/names && mkfifo names");
        assert_stack(*state, "./again inner", "[again];[again];[again];");
        shell("rm linked again names");
    }
}

static void names_outlive_the_process_and_its_file(void **state)
{
    shell("cp full doomed && cp full gone");
    struct tracee *tracee = tracee_start(*state, "./doomed inner", false);
    tracee_kill(tracee);
    shell("rm doomed && cp static doomed");
    assert_contains(tracee_stack(tracee), NAMED);
    tracee_close(tracee);

    assert_stack(*state, "sh -c 'exec 9<gone; rm gone; exec /proc/self/fd/9 inner'", NAMED);
}

static void a_file_that_is_overwritten_gives_no_wrong_names(void **state)
{
    static const char *const changes[] = {"cat static >", "truncate -s 5000"};

    for (size_t index = 0; index < ARRAY_LENGTH(changes); index++) {
        shell("cp full changed && touch -d yesterday changed");
        struct tracee *tracee = tracee_start(*state, "./changed inner", false);
        tracee_kill(tracee);
        shell("%s changed", changes[index]);
        assert_memory_equal(tracee_stack(tracee), "[changed];", strlen("[changed];"));
        tracee_close(tracee);
    }
}

static void places_keep_their_names_through_an_exec(void **state)
{
    struct tracee *tracee = tracee_start(*state, "./full inner ./static exported", false);
    uint64_t place;
    bool whole;

    assert_int_equal(address_space_unwind(tracee->space, &tracee->sample, &place, 1, &whole), 1);
    tracee_continue(tracee);
    address_space_exec(tracee->space);
    assert_string_equal(tracee_stack(tracee), "[unknown];");
    address_space_refresh(tracee->space);
    assert_contains(tracee_stack(tracee), "main;outer;exported;");
    assert_slice(address_space_name(tracee->space, place).name, "inner");
    assert_slice(address_space_name(tracee->space, place).module, "full");
    tracee_close(tracee);
}

static void a_mapping_replaces_only_what_it_overlaps(void **state)
{
    struct tracee *tracee = tracee_start(*state, "./full inner", false);
    uint64_t pc = tracee->sample.pc;

    address_space_map(tracee->space, &(struct code_mapping){.start = pc - 2, .length = 1, .path = "//anon"});
    assert_contains(tracee_stack(tracee), NAMED);
    address_space_map(tracee->space,
                      &(struct code_mapping){.start = pc, .length = 1, .inode = 1, .path = "/no/lib.so"});
    assert_contains(tracee_stack(tracee), "[lib.so];");
    tracee_close(tracee);
}

static void a_container_has_its_own_debug_files_and_perf_map(void **state)
{
    shell("mkdir -p root/tmp root/usr/lib/debug/.build-id/ab && " BUILD
          "-static -Wl,--build-id=0xabcdef12 -o root/kept &&"
          "strip root/kept -o root/program && ln -s /kept root/usr/lib/debug/.build-id/ab/cdef12.debug &&"
          "echo '%x 8 from inside' > root/tmp/perf-1.map && touch -d tomorrow root/tmp/perf-1.map",
          COMPILED_AT);
    struct tracee *tracee = tracee_start(*state, "unshare --root=root /program compiled", true);

    tracee_kill(tracee);
    assert_contains(tracee_stack(tracee), "from inside;inner;");
    tracee_close(tracee);
}

static void no_path_leads_out_of_a_root_or_to_a_special_file(void **state)
{
    static const char *const refused[] = {"/out",  "/in/up", "/../secret",         "/loop",
                                          "/pipe", "/in",    "/missing/../in/file"};
    static const char *const found[] = {"/in/file", "/../../in/./file", "/link/file", "/link/../in//file", "/in/near"};
    struct stat status;

    shell("mkdir -p jail/in && echo 1 > secret && cd jail && echo 22 > in/file && ln -s $FOLDER/secret out &&"
          "ln -s ../../secret in/up && ln -s loop loop && mkfifo pipe && ln -s /in link && ln -s file in/near");
    int root = open("jail", O_PATH);
    for (size_t index = 0; index < ARRAY_LENGTH(refused); index++)
        assert_int_equal(rooted_file_open(root, refused[index], &status), -1);
    for (size_t index = 0; index < ARRAY_LENGTH(found); index++) {
        assert_int_equal(close(rooted_file_open(root, found[index], &status)), 0);
        assert_int_equal(status.st_size, 3);
    }
    assert_int_equal(rooted_file_open(OWN_ROOT, "/dev/null", &status), -1);
    assert_int_equal(rooted_file_open(OWN_ROOT, "/proc/self/status", &status), -1);
    close(root);
}

/* Makes a perf map for this process, under a root of its own, and returns the name of an address. */
static void assert_mapped(struct symbol_cache *cache, const char *command, const char *wanted)
{
    shell("rm -rf jit && mkdir -p jit/tmp");
    int root = open("jit", O_PATH);
    struct perf_map *map = perf_map_open(cache, (uint32_t)getpid(), root);

    perf_map_want(map, 0x1008);
    shell("MAP=jit/tmp/perf-%d.map; (%s) > $MAP", getpid(), command);
    assert_slice(perf_map_name(map, 0x1008), wanted);
    perf_map_close(map);
    close(root);
}

static void a_perf_map_is_read_with_care(void **state)
{
    uint64_t refused = symbol_cache_counters(*state).refused;

    assert_mapped(*state, "printf '1000 10 old\\n0x0001004 0x08 void a.B.c(int)\\n1000 8 short\\n'", "void a.B.c(int)");
    assert_mapped(*state, "printf '1000 10 whole\\n1000 10 half writt'", "whole");
    assert_mapped(*state, "printf '1000 10 good\\nnoise\\n\\n1000\\n1000 10 \\n0 ffffffffffffffff all\\n'", "good");
    assert_mapped(*state, "head -c 65536 /dev/zero; printf '1000 10 tail\\n'", "");
    assert_mapped(*state, "echo '1000 10 stale'; touch -d yesterday $MAP", "");
    if (!geteuid())
        assert_mapped(*state, "echo '1000 10 forged'; chown 12345 $MAP", "");
    assert_int_equal(symbol_cache_counters(*state).refused, refused);
    assert_mapped(*state, "truncate -s 1G $MAP; printf '\\n1000 10 last\\n' >> $MAP", "last");
    assert_int_equal(symbol_cache_counters(*state).refused, refused + 1);
}

static void symbols_are_demangled(void **state)
{
    static const char *const pairs[][2] = {
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvNtCs1234_4shop4cart5total", "shop::cart::total"},
        {"_ZN4shop5totalEv.cold", "shop::total"},
        {"_Z", "_Z"},
        {"main.(*Cart).Total", "main.(*Cart).Total"},
    };
    char symbol[1000] = "_Z1fI1AIiiE";
    char name[SYMBOL_NAME_SIZE];

    for (size_t index = 0; index < ARRAY_LENGTH(pairs); index++) {
        demangle(pairs[index][0], name);
        assert_string_equal(name, pairs[index][1]);
    }
    /* Each argument is twice as long as the one before. */
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        sprintf(symbol + strlen(symbol), "S0_IS%c_S%c_E%s", *digit, *digit, digit[1] ? "" : "Evv");
    demangle(symbol, name);
    assert_int_equal(strlen(name), SYMBOL_NAME_SIZE - 1);

    need_command("g++");
    shell("g++ $PROGRAMS/traps.cc -o cart");
    assert_stack(*state, "./cart", "main;shop::Cart<int>::total;");
}

/* Looking for the pack in the last argument visits 2^34 parts, and prints none. */
static void a_symbol_that_would_take_hours_stays_as_it_is(void **state)
{
    char symbol[1000] = "_Z1fIDp1BI1AIiiE";
    char name[SYMBOL_NAME_SIZE];

    for (const char *digit = "23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        sprintf(symbol + strlen(symbol), "S1_IS%c_S%c_E%s", *digit, *digit, digit[1] ? "" : "EEvv");
    demangle(symbol, name);
    assert_string_equal(name, symbol);
    demangle("_ZN4shop5totalEv", name);
    assert_string_equal(name, "shop::total");
}

static void assert_kernel(const char *list, size_t cap, uint64_t address, const char *name, const char *module)
{
    struct symbol_cache *cache = symbol_cache_create(cap);
    struct kernel_names *names = kernel_names_open_list(cache, list);
    struct profile_frame frame = kernel_names_find(names, address);

    assert_slice(frame.name, name);
    assert_slice(frame.module, module);
    assert_true(frame.kernel);
    kernel_names_close(names);
    symbol_cache_destroy(cache);
}

static void kernel_addresses_have_names_unless_hidden(void **state)
{
    shell("printf '1000 T first\\n1000 t alias\\n1100 D data\\n9000 t in_module\\t[ext4]\\n2000 t later\\n' > list &&"
          "printf '0000 T first\\n0000 T second\\n' > hidden");
    assert_kernel("list", MIB, 0x10ff, "first", "kernel");
    assert_kernel("list", MIB, 0x2000, "later", "kernel");
    assert_kernel("list", MIB, 0x9001, "in_module", "ext4");
    assert_kernel("list", MIB, 0x1100, "[kernel]", "kernel");
    assert_kernel("list", MIB, 0x900000, "[kernel]", "kernel");
    assert_kernel("list", KIB, 0x1000, "[kernel]", "kernel");
    assert_kernel("hidden", MIB, 0x1000, "[kernel]", "kernel");
    assert_kernel("missing", MIB, 0x1000, "[kernel]", "kernel");
}

static void memory_stays_under_its_cap(void **state)
{
    size_t named = 0;
    size_t refusing = 0;

    for (size_t cap = 256; cap < 16 * MIB; cap *= 2) {
        struct symbol_cache *cache = symbol_cache_create(cap);
        for (int round = 0; round < 4; round++) {
            struct tracee *tracee = tracee_start(cache, round % 2 ? "./full inner" : "./static inner", false);
            bool has_names = strstr(tracee_stack(tracee), NAMED);
            assert_in_range(symbol_cache_counters(cache).bytes, 0, cap);
            assert_true(has_names || symbol_cache_counters(cache).refused);
            named += has_names;
            tracee_close(tracee);
        }
        refusing += symbol_cache_counters(cache).refused > 0;
        symbol_cache_destroy(cache);
    }
    assert_true(named && refusing);
}

static void mappings_files_and_addresses_are_capped(void **state)
{
    struct tracee *tracee = tracee_start(*state, "./full inner", false);
    uint64_t refused = symbol_cache_counters(*state).refused;
    char path[32];

    for (uint64_t index = 0; index < ADDRESS_SPACE_MAX_MAPPINGS; index++)
        address_space_map(tracee->space, &(struct code_mapping){.start = 2 * index, .length = 1, .path = ""});
    assert_in_range(symbol_cache_counters(*state).refused - refused, 1, 20);
    refused = symbol_cache_counters(*state).refused;
    for (uint64_t index = 1; index <= ADDRESS_SPACE_MAX_FILES; index++) {
        snprintf(path, sizeof path, "/no/file%u", (unsigned)index);
        address_space_map(tracee->space, &(struct code_mapping){.length = 1, .inode = index, .path = path});
    }
    assert_in_range(symbol_cache_counters(*state).refused - refused, 1, 20);
    assert_contains(tracee_stack(tracee), NAMED);
    refused = symbol_cache_counters(*state).refused;
    for (tracee->sample.pc = 0; tracee->sample.pc <= PERF_MAP_MAX_ADDRESSES; tracee->sample.pc++)
        address_space_unwind(tracee->space, &(struct stack_sample){.pc = tracee->sample.pc}, tracee->chain, 1,
                             &tracee->whole);
    assert_int_equal(symbol_cache_counters(*state).refused - refused, 1);
    tracee_close(tracee);
}

static void descriptors_are_capped(void **state)
{
    struct symbol_cache *cache = symbol_cache_create(SYMBOL_CACHE_DEFAULT_BYTES);
    struct tracee *tracees[12];
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_cur = 2 * ARRAY_LENGTH(tracees), .rlim_max = limit.rlim_max});
    for (size_t index = 0; index < ARRAY_LENGTH(tracees); index++) {
        shell("rm -f copy && cp full copy");
        tracees[index] = tracee_start(cache, "./copy inner", false);
    }
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_true(symbol_cache_counters(cache).refused);
    assert_contains(tracee_stack(tracees[0]), NAMED);
    assert_contains(tracee_stack(tracees[ARRAY_LENGTH(tracees) - 1]), "[copy];");
    for (size_t index = 0; index < ARRAY_LENGTH(tracees); index++)
        tracee_close(tracees[index]);
    symbol_cache_destroy(cache);
}

/* Goes over more instructions of one file than are remembered. */
static void *sweep(void *opaque)
{
    struct tracee *tracee = opaque;
    uint64_t place;

    for (uint64_t step = 0; step < 20000; step++)
        address_space_unwind(tracee->space, &(struct stack_sample){.pc = tracee->sample.pc + step}, &place, 1,
                             &tracee->whole);
    tracee_stack(tracee);
    return NULL;
}

static void threads_and_later_recordings_share_one_reading(void **state)
{
    struct symbol_cache *cache = symbol_cache_create(SYMBOL_CACHE_DEFAULT_BYTES);
    struct tracee *tracees[3];
    pthread_t threads[3];

    for (size_t index = 0; index < ARRAY_LENGTH(threads); index++)
        tracees[index] = tracee_start(cache, "./static inner", false);
    for (size_t index = 0; index < ARRAY_LENGTH(threads); index++)
        pthread_create(&threads[index], NULL, sweep, tracees[index]);
    for (size_t index = 0; index < ARRAY_LENGTH(threads); index++) {
        pthread_join(threads[index], NULL);
        assert_contains(tracees[index]->text, NAMED);
        tracee_close(tracees[index]);
    }
    assert_stack(cache, "./static inner", NAMED);
    assert_int_equal(symbol_cache_counters(cache).loads, 2);
    assert_in_range(symbol_cache_counters(cache).bytes, 1, 5 * MIB);
    symbol_cache_destroy(cache);
}

static void read_version(struct symbol_cache *cache, const char *command, char version[PROCESS_VERSION_SIZE])
{
    struct tracee *tracee = tracee_start(cache, command, false);
    uint32_t pid = (uint32_t)tracee->pid;

    assert_true(process_version(pid, version));
    tracee_close(tracee);
    assert_false(process_version(pid, version));
}

static void a_version_is_the_build_id_or_follows_the_content(void **state)
{
    char one[PROCESS_VERSION_SIZE];
    char other[PROCESS_VERSION_SIZE];

    shell(BUILD "-Wl,--build-id=0x00ff1234 -o with && " BUILD
                "-Wl,--build-id=none -o without && cp without same &&" BUILD "-O0 -Wl,--build-id=none -o other");
    read_version(*state, "./with inner", one);
    assert_string_equal(one, "00ff1234");
    read_version(*state, "./without inner", one);
    read_version(*state, "./same inner", other);
    assert_string_equal(one, other);
    read_version(*state, "./other inner", other);
    assert_string_not_equal(one, other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stripped_function_does_not_take_its_neighbours_name),
        cmocka_unit_test(a_debug_link_counts_only_if_it_matches),
        cmocka_unit_test(names_outlive_the_process_and_its_file),
        cmocka_unit_test(a_file_that_is_overwritten_gives_no_wrong_names),
        cmocka_unit_test(places_keep_their_names_through_an_exec),
        cmocka_unit_test(a_mapping_replaces_only_what_it_overlaps),
        cmocka_unit_test(a_container_has_its_own_debug_files_and_perf_map),
        cmocka_unit_test(no_path_leads_out_of_a_root_or_to_a_special_file),
        cmocka_unit_test(a_perf_map_is_read_with_care),
        cmocka_unit_test(symbols_are_demangled),
        cmocka_unit_test(a_symbol_that_would_take_hours_stays_as_it_is),
        cmocka_unit_test(kernel_addresses_have_names_unless_hidden),
        cmocka_unit_test(memory_stays_under_its_cap),
        cmocka_unit_test(mappings_files_and_addresses_are_capped),
        cmocka_unit_test(descriptors_are_capped),
        cmocka_unit_test(threads_and_later_recordings_share_one_reading),
        cmocka_unit_test(a_version_is_the_build_id_or_follows_the_content),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
