/* The first byte chooses a sound program, or none. The rest is then edits to it, of three bytes each, or a whole file.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/tls/sites.h"
#include "support/elf_image.h"
#include "symbols/elf/go_table.h"

static void take_function(void *taker, const char *name, struct elf_range range)
{
    *(size_t *)taker += strlen(name);
}

static void read_all(int descriptor, size_t size)
{
    unsigned char id[ELF_MAX_BUILD_ID];
    struct tls_sites sites;
    struct elf_range range;
    struct error error;
    size_t touched = 0;

    tls_sites_find(descriptor, &sites);
    for (size_t index = 0; index < sites.count; index++) {
        if (sites.sites[index].offset >= size)
            abort();
    }
    struct elf_file *file = elf_file_open(descriptor, &error);
    struct go_table *table = file ? go_table_read(file, &error) : NULL;
    if (file) {
        elf_file_functions(file, take_function, &touched);
        elf_file_build_id(file, id);
    }
    const char *name = table ? go_table_name_at(table, IMAGE_BASE + offsetof(struct elf_image, text[1]), &range) : NULL;
    if (name && !go_table_find(table, name, &range))
        abort();
    go_table_destroy(table);
    elf_file_close(file);
    close(descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct image_style styles[] = {
        {.names = {"SSL_read", "SSL_write", "SSL_read_ex"}},
        {.names = {"main.main", "crypto/tls.(*Conn).Write", "crypto/tls.(*Conn).Read"}, .go = 17},
        {.names = {"main.main", "crypto/tls.(*Conn).Write", "crypto/tls.(*Conn).Read"}, .go = 22},
    };
    struct elf_image image;

    if (!size)
        return 0;
    if (data[0] % 4 == 3) {
        read_all(elf_image_save(data + 1, size - 1), size - 1);
        return 0;
    }
    struct image_style style = styles[data[0] % 4];
    style.relocated = data[0] & 4;
    style.merged = data[0] & 8;
    elf_image_build(&image, &style);
    for (size_t at = 1; at + 3 <= size; at += 3)
        ((uint8_t *)&image)[(size_t)(data[at] | data[at + 1] << 8) % sizeof image] = data[at + 2];
    read_all(elf_image_save(&image, sizeof image), sizeof image);
    return 0;
}
