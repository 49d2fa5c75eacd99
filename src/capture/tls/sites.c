#include "capture/tls/sites.h"

#include "capture/tls/reasons.h"
#include "symbols/elf/go_table.h"

bool tls_sites_add(struct tls_sites *sites, const struct elf_file *file, enum tls_role role, uint64_t address)
{
    struct tls_site site = {.role = role};

    if (sites->count == TLS_MAX_SITES || !elf_file_code_offset(file, address, &site.offset))
        return false;
    sites->sites[sites->count++] = site;
    return true;
}

void tls_sites_find(int descriptor, struct tls_sites *sites)
{
    struct error ignored;
    struct elf_file *file = elf_file_open(descriptor, &ignored);

    *sites = (struct tls_sites){0};
    if (!file)
        return;
    bool has_openssl = tls_sites_find_openssl(file, sites);
    if (elf_file_machine(file) != TLS_MACHINE || !elf_file_has_native_words(file))
        *sites = (struct tls_sites){.obstacle = has_openssl || go_built(file) ? TLS_REASON_ARCHITECTURE : NULL};
    else if (go_built(file))
        tls_sites_find_go(file, sites);
    elf_file_close(file);
}
