#include "server/http/certificate.h"

#include <gnutls/gnutls.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define MAX_FILE_SIZE (256 * KIB)

/* `label` ends a line of the PEM block that the file must hold. */
static bool read_pem(const char *flag, const char *path, const char *label, char **text, struct error *error)
{
    FILE *file = fopen(path, "re");
    bool read = false;

    *text = file ? calloc(1, MAX_FILE_SIZE + 1) : NULL;
    size_t length = *text ? fread(*text, 1, MAX_FILE_SIZE, file) : 0;
    if (!*text || ferror(file))
        error_set(error, "%s: cannot read %s: %m", flag, path);
    else if (length == MAX_FILE_SIZE)
        error_set(error, "%s: %s is too large for a PEM file", flag, path);
    else if (!strstr(*text, label))
        error_set(error, "%s: %s is not the right PEM file: no line ends in '%s'", flag, path, label);
    else
        read = true;
    if (file)
        fclose(file);
    return read;
}

static gnutls_datum_t datum_of(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

/* libmicrohttpd does the same when it starts, but doesn't say why it failed. */
static int try_pair(const struct certificate *certificate)
{
    gnutls_certificate_credentials_t credentials;
    gnutls_datum_t chain = datum_of(certificate->chain);
    gnutls_datum_t key = datum_of(certificate->key);
    int result = gnutls_certificate_allocate_credentials(&credentials);

    if (result < 0)
        return result;
    result = gnutls_certificate_set_x509_key_mem(credentials, &chain, &key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(credentials);
    return result;
}

bool certificate_load(struct certificate *certificate, const char *chain_path, const char *key_path,
                      struct error *error)
{
    if (!chain_path || !key_path)
        return error_set(error, "--tls-cert and --tls-key go together");
    if (!read_pem("--tls-cert", chain_path, "END CERTIFICATE-----", &certificate->chain, error) ||
        !read_pem("--tls-key", key_path, "PRIVATE KEY-----", &certificate->key, error))
        return false;
    if (strstr(certificate->key, "ENCRYPTED PRIVATE KEY") || strstr(certificate->key, "Proc-Type: 4,ENCRYPTED"))
        return error_set(error, "--tls-key: %s needs a passphrase: give a key without one", key_path);

    int result = try_pair(certificate);
    if (result == GNUTLS_E_CERTIFICATE_KEY_MISMATCH)
        return error_set(error, "--tls-key: %s is not the key of the certificate %s", key_path, chain_path);
    if (result < 0)
        return error_set(error, "cannot use the certificate %s with the key %s: %s", chain_path, key_path,
                         gnutls_strerror(result));
    return true;
}

void certificate_release(struct certificate *certificate)
{
    if (certificate->key)
        explicit_bzero(certificate->key, strlen(certificate->key));
    free(certificate->key);
    free(certificate->chain);
    *certificate = (struct certificate){0};
}
