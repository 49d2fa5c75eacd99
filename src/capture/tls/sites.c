#include "capture/tls/sites.h"

#include <elf.h>
#include <string.h>

#include "base/macros.h"
#include "capture/tls/reasons.h"
#include "symbols/elf/go_table.h"

/* The first two make a file count as OpenSSL; older releases and forks lack some of the others. */
static const struct {
    const char *function;
    enum tls_role role;
    bool is_return;
} openssl_sites[] = {
    {"SSL_read", TLS_SSL_READ, false},         {"SSL_write", TLS_SSL_WRITE, false},
    {"SSL_read", TLS_SSL_READ_RETURN, true},   {"SSL_write", TLS_SSL_WRITE_RETURN, true},
    {"SSL_read_ex", TLS_SSL_READ_EX, false},   {"SSL_read_ex", TLS_SSL_READ_EX_RETURN, true},
    {"SSL_write_ex", TLS_SSL_WRITE_EX, false}, {"SSL_write_ex", TLS_SSL_WRITE_EX_RETURN, true},
    {"SSL_free", TLS_SSL_FREE, false},
};

bool tls_role_is_return(enum tls_role role)
{
    for (size_t index = 0; index < ARRAY_LENGTH(openssl_sites); index++) {
        if (openssl_sites[index].role == role)
            return openssl_sites[index].is_return;
    }
    return false;
}

bool tls_sites_add(struct tls_sites *sites, const struct elf_file *file, enum tls_role role, uint64_t address)
{
    struct tls_site site = {.role = role};

    if (sites->count == TLS_MAX_SITES || !elf_file_code_offset(file, address, &site.offset))
        return false;
    sites->sites[sites->count++] = site;
    return true;
}

static void take_function(void *taker, const char *name, struct elf_range range)
{
    uint64_t *addresses = taker;

    if (name[0] != 'S')
        return;
    for (size_t index = 0; index < ARRAY_LENGTH(openssl_sites); index++) {
        if (!addresses[index] && !strcmp(name, openssl_sites[index].function))
            addresses[index] = range.address;
    }
}

void tls_sites_find(int descriptor, struct tls_sites *sites)
{
    uint64_t addresses[ARRAY_LENGTH(openssl_sites)] = {0};
    struct error ignored;
    struct elf_file *file = elf_file_open(descriptor, &ignored);

    *sites = (struct tls_sites){0};
    if (!file)
        return;
    elf_file_functions(file, take_function, addresses);
    bool has_openssl = addresses[0] && addresses[1];
    if (elf_file_machine(file) != TLS_MACHINE || !elf_file_has_native_words(file)) {
        sites->obstacle = has_openssl || go_built(file) ? TLS_REASON_ARCHITECTURE : NULL;
    } else {
        for (size_t index = 0; has_openssl && index < ARRAY_LENGTH(openssl_sites); index++) {
            if (addresses[index])
                tls_sites_add(sites, file, openssl_sites[index].role, addresses[index]);
        }
        if (go_built(file))
            tls_sites_find_go(file, sites);
    }
    elf_file_close(file);
}
