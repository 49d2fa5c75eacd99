#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "proc/procfs/rooted_file.h"
#include "support/elf_image.h"
#include "support/unit.h"
#include "symbols/code_tables.h"
#include "symbols/elf/go_table.h"

#define TEXT (IMAGE_BASE + offsetof(struct elf_image, text))
#define NAMES .names = {"first", "second", "third"}

struct opened {
    int descriptor;
    struct elf_file *file;
};

struct wanted {
    const char *name;
    struct elf_range range;
};

static struct opened open_image(const struct elf_image *image)
{
    struct error error;
    struct opened opened = {.descriptor = elf_image_save(image, sizeof *image)};

    opened.file = elf_file_open(opened.descriptor, &error);
    assert_non_null(opened.file);
    return opened;
}

static void close_image(struct opened opened)
{
    elf_file_close(opened.file);
    close(opened.descriptor);
}

static void take_if_wanted(void *taker, const char *name, struct elf_range range)
{
    struct wanted *wanted = taker;

    if (!strcmp(name, wanted->name))
        wanted->range = range;
}

static struct elf_range function_named(struct elf_file *file, const char *name)
{
    struct wanted wanted = {.name = name};

    elf_file_functions(file, take_if_wanted, &wanted);
    return wanted.range;
}

static void functions_offsets_and_the_build_id_are_read(void **state)
{
    struct elf_image image;
    unsigned char id[ELF_MAX_BUILD_ID];
    uint64_t value = 0;

    elf_image_build(&image, &(struct image_style){NAMES});
    image.symbols[3].st_shndx = SHN_UNDEF;
    struct opened opened = open_image(&image);
    assert_int_equal(function_named(opened.file, "second").address, TEXT + IMAGE_FUNCTION_SIZE);
    assert_int_equal(function_named(opened.file, "third").address, 0);
    assert_true(elf_file_code_offset(opened.file, TEXT, &value));
    assert_int_equal(value, offsetof(struct elf_image, text));
    struct code_tables tables = {0};
    struct cache_account account = {.cache = symbol_cache_create(SYMBOL_CACHE_DEFAULT_BYTES)};
    assert_true(code_tables_read(&tables, opened.descriptor, "image", OWN_ROOT, &account));
    assert_true(code_tables_address(&tables, value, &value));
    assert_int_equal(value, TEXT);
    code_tables_clear(&tables);
    symbol_cache_destroy(account.cache);
    assert_false(elf_file_code_offset(opened.file, IMAGE_BASE + offsetof(struct elf_image, table), &value));
    assert_false(elf_file_code_offset(opened.file, IMAGE_BASE - 1, &value));
    assert_int_equal(elf_file_build_id(opened.file, id), strlen("buildid"));
    assert_memory_equal(id, "buildid", strlen("buildid"));
    assert_false(go_built(opened.file));
    close_image(opened);
}

static void a_real_program_names_its_own_functions(void **state)
{
    struct error error;
    struct opened opened = {.descriptor = open("/proc/self/exe", O_RDONLY | O_CLOEXEC)};

    opened.file = elf_file_open(opened.descriptor, &error);
    assert_int_equal(function_named(opened.file, "elf_file_close").address -
                         function_named(opened.file, "elf_file_open").address,
                     (uintptr_t)elf_file_close - (uintptr_t)elf_file_open);
    close_image(opened);
}

static void what_is_no_program_is_refused_unread(void **state)
{
    struct elf_image image;
    struct error error;
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    assert_null(elf_file_open(ends[0], &error));
    assert_string_equal(error.text, "not a regular file");
    close(ends[0]);
    close(ends[1]);

    elf_image_build(&image, &(struct image_style){NAMES});
    image.sections[0].sh_size = image.header.e_shnum;
    image.header.e_shnum = 0;
    const size_t sizes[] = {0, 10, sizeof image};
    for (size_t index = 0; index < ARRAY_LENGTH(sizes); index++) {
        int descriptor = elf_image_save(&image, sizes[index]);
        assert_null(elf_file_open(descriptor, &error));
        assert_string_equal(error.text, "not an ELF executable or shared library");
        close(descriptor);
    }
}

static void a_file_that_shrinks_fails_its_reads(void **state)
{
    struct elf_image image;
    struct error error;

    elf_image_build(&image, &(struct image_style){NAMES, .go = 22});
    struct opened opened = open_image(&image);
    assert_true(go_built(opened.file));
    assert_int_equal(ftruncate(opened.descriptor, 0), 0);
    assert_null(go_table_read(opened.file, &error));
    assert_null(elf_file_copy(opened.file, (struct elf_range){.address = TEXT, .size = 8}));
    close_image(opened);
}

static void a_table_past_the_cap_is_not_read(void **state)
{
    struct elf_image image;
    struct error error;

    elf_image_build(&image, &(struct image_style){NAMES});
    image.sections[image.header.e_shnum - 1].sh_size = sizeof(Elf64_Sym) * (ELF_MAX_TABLE_BYTES / 16);
    int descriptor = elf_image_save(&image, sizeof image);
    assert_int_equal(ftruncate(descriptor, 2 * ELF_MAX_TABLE_BYTES), 0);
    struct opened opened = {.descriptor = descriptor, .file = elf_file_open(descriptor, &error)};
    assert_int_equal(function_named(opened.file, "first").address, 0);
    close_image(opened);
}

static void check_go(const struct image_style *style)
{
    struct elf_image image;
    struct elf_range range;
    struct error error;

    elf_image_build(&image, style);
    struct opened opened = open_image(&image);
    assert_int_equal(go_version(opened.file), style->go);
    struct go_table *table = go_table_read(opened.file, &error);
    close_image(opened);
    assert_non_null(table);
    assert_true(go_table_find(table, "second", &range));
    assert_int_equal(range.address, TEXT + IMAGE_FUNCTION_SIZE);
    assert_int_equal(range.size, IMAGE_FUNCTION_SIZE);
    assert_false(go_table_find(table, "sec", &range));
    for (size_t at = 0; at < sizeof image.text; at++)
        assert_string_equal(go_table_name_at(table, TEXT + at, &range), style->names[at / IMAGE_FUNCTION_SIZE]);
    assert_null(go_table_name_at(table, TEXT - 1, &range));
    assert_null(go_table_name_at(table, TEXT + sizeof image.text, &range));
    go_table_destroy(table);
}

static void each_layout_of_go_is_read_however_it_was_linked(void **state)
{
    const unsigned versions[] = {17, 18, 20, 26};

    for (size_t index = 0; index < 4 * ARRAY_LENGTH(versions); index++)
        check_go(&(struct image_style){NAMES, .go = versions[index / 4], .relocated = index & 1, .merged = index & 2});
}

static void a_damaged_go_table_is_refused(void **state)
{
    struct elf_image image;
    struct error error;
    const struct {
        uint64_t *word;
        uint64_t value;
    } damages[] = {
        {&image.table[0], 0},                     /* the magic number */
        {&image.table[1], UINT64_MAX},            /* the count */
        {&image.table[1], 1000},                  /* more than the file holds */
        {&image.module[0], 0},                    /* it is only data that this program carries */
        {&image.entries[2], UINT64_C(160) << 32}, /* out of order */
        {&image.entries[16], UINT64_MAX},         /* a name past the end */
    };

    for (size_t index = 0; index < ARRAY_LENGTH(damages); index++) {
        elf_image_build(&image, &(struct image_style){NAMES, .go = 22});
        *damages[index].word = damages[index].value;
        struct opened opened = open_image(&image);
        assert_null(go_table_read(opened.file, &error));
        close_image(opened);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_offsets_and_the_build_id_are_read),
        cmocka_unit_test(a_real_program_names_its_own_functions),
        cmocka_unit_test(what_is_no_program_is_refused_unread),
        cmocka_unit_test(a_file_that_shrinks_fails_its_reads),
        cmocka_unit_test(a_table_past_the_cap_is_not_read),
        cmocka_unit_test(each_layout_of_go_is_read_however_it_was_linked),
        cmocka_unit_test(a_damaged_go_table_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
