#include "proto/tls/cipher.h"

#include <endian.h>

#include "base/macros.h"

#define TAG_SIZE 16
#define MAX_KEY 32
#define GCM_SALT_SIZE 4 /* in TLS 1.2, each record brings the rest of its nonce */
#define EXPANSION SLICE("key expansion")

bool suite_find(uint16_t id, struct suite *suite)
{
    gnutls_protocol_t first_version;
    unsigned char listed[2];
    const char *name;

    for (size_t index = 0; (name = gnutls_cipher_suite_info(index, listed, NULL, &suite->cipher, NULL, &first_version));
         index++) {
        if ((listed[0] << 8 | listed[1]) != id)
            continue;
        suite->hash = strstr(name, "SHA384") ? GNUTLS_MAC_SHA384 : GNUTLS_MAC_SHA256;
        suite->is_1_3 = first_version == GNUTLS_TLS1_3;
        return suite->cipher == GNUTLS_CIPHER_AES_128_GCM || suite->cipher == GNUTLS_CIPHER_AES_256_GCM ||
               suite->cipher == GNUTLS_CIPHER_CHACHA20_POLY1305;
    }
    return false;
}

size_t suite_secret_size(const struct suite *suite)
{
    return suite->is_1_3 ? gnutls_hmac_get_len(suite->hash) : TLS_MAX_SECRET;
}

static size_t explicit_nonce_size(const struct suite *suite)
{
    return suite->is_1_3 || suite->cipher == GNUTLS_CIPHER_CHACHA20_POLY1305 ? 0 : CIPHER_NONCE_SIZE - GCM_SALT_SIZE;
}

static bool set_key(struct cipher *cipher, const struct suite *suite, uint8_t *key)
{
    gnutls_datum_t datum = {key, (unsigned)gnutls_cipher_get_key_size(suite->cipher)};

    if (cipher->handle)
        gnutls_aead_cipher_deinit(cipher->handle);
    cipher->sequence = 0;
    if (!gnutls_aead_cipher_init(&cipher->handle, suite->cipher, &datum))
        return true;
    cipher->handle = NULL;
    return false;
}

/* RFC 5246, 5 and 6.3. GnuTLS offers this only for its own sessions. */
bool cipher_start_1_2(struct cipher ciphers[2], const struct suite *suite, struct slice master,
                      const uint8_t *const randoms[2])
{
    size_t hash_size = gnutls_hmac_get_len(suite->hash);
    size_t key_size = gnutls_cipher_get_key_size(suite->cipher);
    size_t salt_size = CIPHER_NONCE_SIZE - explicit_nonce_size(suite);
    uint8_t block[3 * TLS_MAX_SECRET];
    uint8_t input[TLS_MAX_SECRET + 16 + 2 * TLS_RANDOM_SIZE]; /* the chained value, then the seed */
    uint8_t *seed = input + hash_size;
    uint8_t *end = mempcpy(seed, EXPANSION.data, EXPANSION.length);

    end = mempcpy(mempcpy(end, randoms[FROM_SERVER], TLS_RANDOM_SIZE), randoms[FROM_CLIENT], TLS_RANDOM_SIZE);
    for (size_t used = 0; used < 2 * (key_size + salt_size); used += hash_size) {
        if (gnutls_hmac_fast(suite->hash, master.data, master.length, used ? input : seed,
                             used ? hash_size : (size_t)(end - seed), input) ||
            gnutls_hmac_fast(suite->hash, master.data, master.length, input, (size_t)(end - input), block + used))
            return false;
    }
    memcpy(ciphers[FROM_CLIENT].nonce, block + 2 * key_size, salt_size);
    memcpy(ciphers[FROM_SERVER].nonce, block + 2 * key_size + salt_size, salt_size);
    return set_key(&ciphers[FROM_CLIENT], suite, block) && set_key(&ciphers[FROM_SERVER], suite, block + key_size);
}

/* RFC 8446, 7.1. */
static bool expand_label(struct cipher *cipher, const struct suite *suite, struct slice label, uint8_t *output,
                         size_t size)
{
    uint8_t info[32] = {0, (uint8_t)size, (uint8_t)label.length};

    memcpy(info + 3, label.data, label.length);
    return !gnutls_hkdf_expand(suite->hash, &(gnutls_datum_t){cipher->secret, (unsigned)suite_secret_size(suite)},
                               &(gnutls_datum_t){info, (unsigned)label.length + 4}, output, size);
}

bool cipher_start_1_3(struct cipher *cipher, const struct suite *suite, struct slice secret)
{
    uint8_t key[MAX_KEY];

    memcpy(cipher->secret, secret.data, secret.length);
    return expand_label(cipher, suite, SLICE("tls13 key"), key, gnutls_cipher_get_key_size(suite->cipher)) &&
           expand_label(cipher, suite, SLICE("tls13 iv"), cipher->nonce, CIPHER_NONCE_SIZE) &&
           set_key(cipher, suite, key);
}

bool cipher_update(struct cipher *cipher, const struct suite *suite)
{
    uint8_t next[TLS_MAX_SECRET];

    return expand_label(cipher, suite, SLICE("tls13 traffic upd"), next, suite_secret_size(suite)) &&
           cipher_start_1_3(cipher, suite, (struct slice){(const char *)next, suite_secret_size(suite)});
}

void cipher_release(struct cipher *cipher)
{
    if (cipher->handle)
        gnutls_aead_cipher_deinit(cipher->handle);
    explicit_bzero(cipher, sizeof *cipher);
}

bool cipher_open(struct cipher *cipher, const struct suite *suite, const char header[TLS_RECORD_HEADER],
                 struct slice body, char *room, struct slice *plain, uint8_t *type)
{
    size_t explicit_size = explicit_nonce_size(suite);
    uint8_t nonce[CIPHER_NONCE_SIZE];
    uint8_t covered[sizeof cipher->sequence + TLS_RECORD_HEADER]; /* TLS 1.3 covers only the header */
    size_t uncovered = suite->is_1_3 ? sizeof cipher->sequence : 0;

    if (body.length < explicit_size + TAG_SIZE)
        return false;
    size_t length = body.length - explicit_size - TAG_SIZE;
    memcpy(mempcpy(covered, &(uint64_t){htobe64(cipher->sequence)}, sizeof(uint64_t)), header, TLS_RECORD_HEADER);
    if (!suite->is_1_3)
        memcpy(covered + sizeof(uint64_t) + TLS_LENGTH_AT, &(uint16_t){htobe16((uint16_t)length)}, sizeof(uint16_t));
    memcpy(nonce, cipher->nonce, sizeof nonce);
    for (size_t index = 0; index < sizeof(uint64_t); index++)
        nonce[GCM_SALT_SIZE + index] ^= explicit_size ? (uint8_t)body.data[index] : covered[index];
    if (gnutls_aead_cipher_decrypt(cipher->handle, nonce, sizeof nonce, covered + uncovered, sizeof covered - uncovered,
                                   TAG_SIZE, body.data + explicit_size, body.length - explicit_size, room, &length))
        return false;
    cipher->sequence++;
    while (suite->is_1_3 && length && !room[length - 1]) /* padding */
        length--;
    *type = (uint8_t)(!suite->is_1_3 ? header[0] : length ? room[--length] : 0);
    *plain = (struct slice){room, length};
    return true;
}
