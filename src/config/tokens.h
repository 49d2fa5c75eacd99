#ifndef TALKMAP_CONFIG_TOKENS_H
#define TALKMAP_CONFIG_TOKENS_H

#include "base/error.h"

#define TOKEN_MIN_LENGTH 16
#define TOKEN_MAX_LENGTH 256

/* Each role may do all that those before it may. */
enum role {
    ROLE_NONE,
    ROLE_METRICS,
    ROLE_VIEWER,
    ROLE_OPERATOR,
    ROLE_COUNT,
};

/* Each is filled up with NULs, so that a comparison can cover the whole array. */
struct tokens {
    char secrets[ROLE_COUNT][TOKEN_MAX_LENGTH + 1];
    bool unsaved[ROLE_COUNT]; /* the disk had no room for its file */
};

const char *role_name(enum role role);

/* Reads `ROLE.token` in `directory` for each role, and first makes any that is missing. Refuses a file that others can
 * read or that holds no good token, and two roles with one token. No error quotes a token. */
bool tokens_load(struct tokens *tokens, const char *directory, struct error *error);
/* Tries again to write those that are unsaved. True once none is. It may run beside `tokens_authenticate`. */
bool tokens_save(struct tokens *tokens, const char *directory);

/* For a client: reads one token from a file or pipe. */
bool token_read(const char *path, char secret[TOKEN_MAX_LENGTH + 1], struct error *error);

/* The role that an Authorization header, which may be NULL, proves. Its time doesn't depend on the secrets. */
enum role tokens_authenticate(const struct tokens *tokens, const char *authorization);

#endif
