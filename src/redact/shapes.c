#include "redact/shapes.h"

#include "base/ascii.h"
#include "base/macros.h"
#include "redact/wording.h"

#define SHORTEST_SHAPE 12
#define MAX_LOOKAHEAD 64 /* that decides whether something is a token */
#define MAX_CARD_DIGITS 19

/* Those of Stripe, OpenAI, Anthropic, GitHub, GitLab, Slack, AWS, Google, SendGrid, npm, PyPI, Hugging Face, Vault,
 * Shopify, DigitalOcean, Grafana and Docker. */
static const char *const PREFIXES[] = {
    "sk_live_", "sk_test_", "rk_live_", "rk_test_",    "whsec_", "sk-",     "ghp_",    "gho_",
    "ghu_",     "ghs_",     "ghr_",     "github_pat_", "glpat-", "xoxb-",   "xoxp-",   "xoxa-",
    "xoxs-",    "xapp-1-",  "AKIA",     "ASIA",        "AIza",   "ya29.",   "GOCSPX-", "SG.",
    "npm_",     "pypi-AgE", "hf_",      "hvs.",        "shpat_", "dop_v1_", "glsa_",   "dckr_pat_",
};

/* By the first four digits. Luhn's check alone would take one in ten of all ids and timestamps. */
static const struct {
    int first;
    int last;
    unsigned lengths; /* a bit for each */
} ISSUERS[] = {
    {2200, 2720, 1 << 16},           {3000, 3059, 1 << 14 | 1 << 16},           {3400, 3499, 1 << 15},
    {3528, 3589, 1 << 16},           {3600, 3699, 1 << 14 | 1 << 16},           {3700, 3799, 1 << 15},
    {3800, 3999, 1 << 14 | 1 << 16}, {4000, 4999, 1 << 13 | 1 << 16 | 1 << 19}, {5000, 6999, 1 << 16},
    {6200, 6299, 1 << 19},
};

/* Each `match` gives the secret that is announced at `at`, or this. */
static const struct span NOTHING = {0, 0};

/* Over letters, digits and `others`, but no full stop at the end. */
static size_t skip_token(struct slice text, size_t at, const char *others)
{
    size_t end = at;

    while (end < text.length && (ascii_is_alphanumeric(text.data[end]) || ascii_is_one_of(text.data[end], others)))
        end++;
    while (end > at && text.data[end - 1] == '.')
        end--;
    return end;
}

static struct span match_jwt(struct shapes *shapes, size_t at)
{
    struct slice text = shapes->text;

    if (at < shapes->no_jwt_before || !slice_starts_with(slice_skip(text, at), SLICE("eyJ")))
        return NOTHING;
    size_t dot = skip_token(text, at, "_-=");
    shapes->no_jwt_before = dot;
    if (dot - at < 10 || ascii_at(text, dot) != '.')
        return NOTHING;
    size_t end = skip_token(text, dot, "_-=.");
    return end - dot > 5 ? (struct span){at, end} : NOTHING;
}

static struct span match_private_key(struct slice text, size_t at)
{
    struct slice label = ascii_between(text, at, at + MAX_LOOKAHEAD);

    if (!slice_starts_with(label, SLICE("-----BEGIN")))
        return NOTHING;
    label = slice_head(label, ascii_find(label, strlen("-----BEGIN"), "-\n"));
    if (ascii_search(label, 0, SLICE("PRIVATE")) == label.length)
        return NOTHING;
    size_t last_line = ascii_search(text, at, SLICE("-----END"));
    size_t dashes = ascii_skip(text, last_line + strlen("-----END"), "ABCDEFGHIJKLMNOPQRSTUVWXYZ2+ ");
    return (struct span){at, ascii_skip(slice_head(text, dashes + strlen("-----")), dashes, "-")};
}

static bool is_card_number(const char *digits, size_t count)
{
    int lead = 0;
    int sum = 0;

    for (size_t at = 0; at < count; at++) {
        int digit = digits[at] - '0';
        lead = at < 4 ? lead * 10 + digit : lead;
        sum += (count - at) % 2 ? digit : digit * 2 % 10 + digit / 5;
    }
    for (size_t index = 0; sum % 10 == 0 && index < ARRAY_LENGTH(ISSUERS); index++) {
        if (lead >= ISSUERS[index].first && lead <= ISSUERS[index].last && ISSUERS[index].lengths >> count & 1)
            return true;
    }
    return false;
}

/* In one piece, or in groups as cards print them. Part of a decimal fraction or of a word is none. */
static struct span match_card(struct slice text, size_t at)
{
    char digits[MAX_CARD_DIGITS];
    size_t count = 0;

    if (ascii_at(text, at - 1) == '.' && ascii_is_digit(ascii_at(text, at - 2)))
        return NOTHING;
    for (size_t end = at;; end++) {
        size_t group = end;
        while (count < MAX_CARD_DIGITS && ascii_is_digit(ascii_at(text, end)))
            digits[count++] = text.data[end++];
        char next = ascii_at(text, end);
        size_t length = end - group;
        if (length < 3 || (group > at && length > 6) || ascii_is_alphanumeric(next) ||
            (next == '.' && ascii_is_digit(ascii_at(text, end + 1))))
            return NOTHING;
        if (is_card_number(digits, count))
            return (struct span){at, end};
        if (!ascii_is_one_of(next, " -+") || (group == at ? length != 4 : length == 3))
            return NOTHING;
    }
}

/* `Bearer realm="api"` and `Basic authentication failed` hold none. */
static struct span match_credentials(struct slice text, size_t at)
{
    bool bearer = ascii_has_folded(text, at, SLICE("bearer"));
    size_t space = at + (bearer ? strlen("bearer") : strlen("basic"));

    if ((!bearer && !ascii_has_folded(text, at, SLICE("basic"))) || !ascii_is_one_of(ascii_at(text, space), " +"))
        return NOTHING;
    struct slice ahead = slice_head(text, space + MAX_LOOKAHEAD);
    size_t start = ascii_skip(ahead, space + 1, " ");
    const char *others = text.data[space] == '+' ? "-._~/|" : "-._~/|+";
    size_t end = skip_token(ahead, start, others);
    size_t padded = ascii_skip(ahead, end, "=");
    struct slice token = ascii_between(text, start, end);
    size_t capitals = 0;

    for (size_t index = 1; index < token.length; index++)
        capitals += ascii_is_upper(token.data[index]);
    bool encoded = wording_is_mixed(token) || (capitals >= 2 && capitals + 1 < token.length);
    bool parameter = padded == end + 1 && !encoded;
    if (token.length < 6 || parameter || (bearer ? wording_is_common(token) : !encoded))
        return NOTHING;
    return (struct span){start, ascii_skip(text, skip_token(text, start, others), "=")};
}

static struct span match_prefix(struct slice text, size_t at)
{
    struct slice ahead = ascii_between(text, at, at + MAX_LOOKAHEAD);

    for (size_t index = 0; index < ARRAY_LENGTH(PREFIXES); index++) {
        const char *prefix = PREFIXES[index];
        if (prefix[0] != ahead.data[0] || prefix[1] != ahead.data[1] || !slice_starts_with(ahead, slice_of(prefix)))
            continue;
        size_t length = strlen(prefix);
        const char *others = prefix[length - 1] == '.' ? "_-." : "_-";
        struct slice rest = ascii_between(ahead, length, skip_token(ahead, length, others));
        /* A short prefix may begin a name too, as in `npm_config_registry` or `ASIA_PACIFIC`. */
        bool is_token = length >= strlen("xoxb-") || wording_is_mixed(rest) || wording_is_random(rest) ||
                        skip_token(rest, 0, "") >= 16;
        if (rest.length >= 10 && is_token)
            return (struct span){at, skip_token(text, at + length, others)};
    }
    return NOTHING;
}

static struct span match(struct shapes *shapes, size_t at)
{
    struct slice text = shapes->text;
    char byte = text.data[at];

    if (byte == '-')
        return match_private_key(text, at);
    if (byte == 'e')
        return match_jwt(shapes, at);
    /* The last letter of an escape, as in `\n` or `%20`, is no part of the word behind it. */
    if (ascii_is_alphanumeric(ascii_at(text, at - 1)) && ascii_at(text, at - 2) != '\\' &&
        (ascii_at(text, at - 3) != '%' || ascii_hex(text, at - 2, 2) < 0))
        return NOTHING;
    if (byte >= '2' && byte <= '6')
        return match_card(text, at);
    if (byte == 'B' || byte == 'b')
        return match_credentials(text, at);
    return ascii_is_one_of(byte, "srwgxAyGSnphd") ? match_prefix(text, at) : NOTHING;
}

struct span shapes_find(struct shapes *shapes, struct span range)
{
    for (size_t at = range.start; at < range.end && at + SHORTEST_SHAPE <= shapes->text.length; at++) {
        struct span found = match(shapes, at);
        if (found.end)
            return found;
    }
    return NOTHING;
}
