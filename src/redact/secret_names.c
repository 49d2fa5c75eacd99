#include "redact/secret_names.h"

#include <stdlib.h>

#include "base/ascii.h"
#include "base/macros.h"

#define MAX_NAME 256

#define WORD(literal)                                                                                                  \
    {                                                                                                                  \
        literal, sizeof(literal) - 1                                                                                   \
    }

/* Secret wherever they stand in a name. */
static const struct slice PARTS[] = {WORD("password"), WORD("passwd"), WORD("passphrase")};

/* Secret at the end of a name: `access_token` is, `token_type` is not. */
static const struct slice ENDINGS[] = {
    WORD("token"),         WORD("apitokens"),       WORD("authtokens"),    WORD("accesstokens"),
    WORD("refreshtokens"), WORD("apikey"),          WORD("apikeys"),       WORD("accesskey"),
    WORD("accesskeyid"),   WORD("privatekey"),      WORD("privkey"),       WORD("authkey"),
    WORD("appkey"),        WORD("clientkey"),       WORD("accountkey"),    WORD("masterkey"),
    WORD("signingkey"),    WORD("encryptionkey"),   WORD("sessionkey"),    WORD("licensekey"),
    WORD("functionskey"),  WORD("subscriptionkey"), WORD("authorization"), WORD("authentication"),
    WORD("credential"),    WORD("credentials"),     WORD("cookie"),        WORD("cookies"),
    WORD("sessionid"),     WORD("sessid"),          WORD("signature"),     WORD("passcode"),
    WORD("assertion"),     WORD("samlresponse"),    WORD("codeverifier"),  WORD("authorizationcode"),
    WORD("cardnumber"),    WORD("creditcard"),      WORD("jwt"),           WORD("authenticationinfo"),
    WORD("authcode"),      WORD("devicecode"),      WORD("accesscode"),    WORD("verificationcode"),
    WORD("securitycode"),  WORD("resetcode"),       WORD("otpcode"),       WORD("mfacode"),
    WORD("recoverycode"),  WORD("recoverycodes"),   WORD("backupcode"),    WORD("backupcodes"),
    WORD("oauthverifier"),
};

/* Too short to be told from the end of another word, so they must be the last word: `db_pass`, not `bypass`. */
static const struct slice LAST_WORDS[] = {
    WORD("pass"), WORD("pwd"), WORD("pw"),    WORD("auth"), WORD("bearer"), WORD("session"),
    WORD("sig"),  WORD("otp"), WORD("totp"),  WORD("csrf"), WORD("xsrf"),   WORD("cvv"),
    WORD("cvc"),  WORD("pin"), WORD("creds"), WORD("sess"),
};

/* Endings that leave a secret a secret: `token_value`, `api_key_b64`. */
static const struct slice QUALIFIERS[] = {
    WORD("value"), WORD("hash"), WORD("string"), WORD("header"), WORD("confirm"), WORD("confirmation"), WORD("base"),
    WORD("b"),     WORD("hex"),  WORD("pem"),    WORD("raw"),    WORD("new"),     WORD("old"),          WORD("v"),
};

/* A name in lower case and without its punctuation. */
struct folded_name {
    size_t length;
    char text[MAX_NAME];
    bool starts_word[MAX_NAME];
    bool ends_key[MAX_NAME]; /* a bracket follows, as in `user[password][0]` */
};

struct secret_names {
    size_t count;
    struct folded_name added[];
};

static void fold(struct slice name, struct folded_name *folded)
{
    char previous = '\0';

    folded->length = 0;
    for (size_t at = 0; at < name.length && folded->length < MAX_NAME; at++) {
        char byte = name.data[at];
        int escaped = byte == '%' ? ascii_hex(name, at + 1, 2) : -1;
        if (escaped >= 0) {
            byte = (char)escaped;
            at += 2;
        }
        if (ascii_is_alphanumeric(byte) || byte & 0x80) {
            bool after_acronym = ascii_is_upper(previous) && ascii_is_lower(ascii_at(name, at + 1));
            folded->starts_word[folded->length] = !ascii_is_alphanumeric(previous) ||
                                                  ascii_is_digit(previous) != ascii_is_digit(byte) ||
                                                  (ascii_is_upper(byte) && (ascii_is_lower(previous) || after_acronym));
            folded->ends_key[folded->length] = false;
            folded->text[folded->length++] = (char)(ascii_is_upper(byte) ? byte | 0x20 : byte);
        } else if (folded->length && ascii_is_one_of(byte, "[]")) {
            folded->ends_key[folded->length - 1] = true;
        }
        previous = byte;
    }
}

struct secret_names *secret_names_create(const char *const *added)
{
    size_t count = 0;

    while (added[count])
        count++;
    struct secret_names *names = malloc(sizeof *names + count * sizeof names->added[0]);
    if (!names)
        return NULL;
    names->count = count;
    for (size_t index = 0; index < count; index++)
        fold(slice_of(added[index]), &names->added[index]);
    return names;
}

void secret_names_destroy(struct secret_names *names)
{
    free(names);
}

static bool ends_with(const struct folded_name *name, size_t end, struct slice ending, bool whole_word)
{
    return ending.length && ending.length <= end && name->text[end - 1] == ending.data[ending.length - 1] &&
           (!whole_word || name->starts_word[end - ending.length]) &&
           !memcmp(name->text + end - ending.length, ending.data, ending.length);
}

/* The length of the first of `endings` that the name has before `end`, or 0. */
static size_t find_ending(const struct folded_name *name, size_t end, const struct slice *endings, size_t count,
                          bool whole_word)
{
    char last = name->text[end - 1];

    for (size_t index = 0; index < count; index++) {
        if (endings[index].data[endings[index].length - 1] == last && ends_with(name, end, endings[index], whole_word))
            return endings[index].length;
    }
    return 0;
}

static bool ends_in_secret(const struct secret_names *names, const struct folded_name *name, size_t end)
{
    for (size_t index = 0; names && index < names->count; index++) {
        if (ends_with(name, end, (struct slice){names->added[index].text, names->added[index].length}, true))
            return true;
    }
    return find_ending(name, end, ENDINGS, ARRAY_LENGTH(ENDINGS), false) ||
           find_ending(name, end, LAST_WORDS, ARRAY_LENGTH(LAST_WORDS), true) ||
           slice_equals((struct slice){name->text, end}, SLICE("tokens"));
}

static bool has_secret_part(struct slice text)
{
    if (text.length < strlen("secret") || !memchr(text.data, 's', text.length))
        return false;
    for (size_t index = 0; index < ARRAY_LENGTH(PARTS); index++) {
        if (ascii_search(text, 0, PARTS[index]) < text.length)
            return true;
    }
    size_t at = ascii_search(text, 0, SLICE("secret"));
    while (ascii_has_folded(text, at, SLICE("secretar")))
        at = ascii_search(text, at + 1, SLICE("secret"));
    return at < text.length;
}

static bool match_piece(const struct secret_names *names, struct slice piece)
{
    struct folded_name name;

    fold(piece, &name);
    if (has_secret_part((struct slice){name.text, name.length}))
        return true;
    for (size_t end = name.length, key_end = end; end; end--) {
        if (end != key_end && !name.ends_key[end - 1])
            continue;
        if (ends_in_secret(names, &name, end))
            return true;
        if (ascii_is_digit(name.text[end - 1]))
            key_end = end - 1;
        else
            key_end = end - find_ending(&name, end, QUALIFIERS, ARRAY_LENGTH(QUALIFIERS), true);
    }
    return false;
}

bool secret_names_match(const struct secret_names *names, struct slice name)
{
    if (slice_equals_folded(name, SLICE("access-control-allow-credentials")))
        return false;
    return match_piece(names, slice_head(name, MAX_NAME)) ||
           (name.length > MAX_NAME && match_piece(names, slice_skip(name, name.length - MAX_NAME)));
}
