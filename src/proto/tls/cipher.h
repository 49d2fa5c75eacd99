#ifndef TALKMAP_PROTO_TLS_CIPHER_H
#define TALKMAP_PROTO_TLS_CIPHER_H

#include <gnutls/crypto.h>

#include "proto/tls/handshake.h"
#include "proto/tls/keylog.h"

/* The keys of TLS 1.2 and 1.3 with AES-GCM and ChaCha20, and one direction's records under them. */

#define CIPHER_NONCE_SIZE 12

struct suite {
    gnutls_cipher_algorithm_t cipher;
    gnutls_mac_algorithm_t hash;
    bool is_1_3;
};

/* Starts zeroed. */
struct cipher {
    gnutls_aead_cipher_hd_t handle;
    uint64_t sequence;
    uint8_t nonce[CIPHER_NONCE_SIZE];
    uint8_t secret[TLS_MAX_SECRET]; /* TLS 1.3 */
};

/* False for one that is not read. */
bool suite_find(uint16_t id, struct suite *suite);
size_t suite_secret_size(const struct suite *suite);

/* `randoms` are by direction, and so are `ciphers`. */
bool cipher_start_1_2(struct cipher ciphers[2], const struct suite *suite, struct slice master,
                      const uint8_t *const randoms[2]);
bool cipher_start_1_3(struct cipher *cipher, const struct suite *suite, struct slice secret);
/* After a KeyUpdate. */
bool cipher_update(struct cipher *cipher, const struct suite *suite);
void cipher_release(struct cipher *cipher);

/* Decrypts the next record into `room`, which is as large as `body`, and gives its true type. False, with the cipher
 * unchanged, if it is not under this key. */
bool cipher_open(struct cipher *cipher, const struct suite *suite, const char header[TLS_RECORD_HEADER],
                 struct slice body, char *room, struct slice *plain, uint8_t *type);

#endif
