#include "server/routes/profile_answer.h"

#include <gnutls/crypto.h>

#include "output/page.h"
#include "server/routes/handlers.h"
#include "task/common/target.h"

#define SVG_POLICY                                                                                                     \
    "default-src 'none'; script-src 'sha256-%.*s'; style-src 'unsafe-inline'; sandbox allow-scripts; "                 \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
#define SVG_SCRIPT "/svg/flame.js"
#define SHA256_SIZE 32

bool profile_answer_read_pid(struct request *request, uint32_t *pid)
{
    const char *text = request_parameter(request, "pid");

    if (!text)
        return true;
    uint64_t number = request_parse_count(text);
    *pid = (uint32_t)number;
    return (number && number <= TARGET_MAX_PID) ||
           request_fail(request, MHD_HTTP_BAD_REQUEST, "'pid' must be a whole number from 1 to %d, not '%.64s'",
                        TARGET_MAX_PID, text);
}

bool profile_answer_begin(struct profile_answer *answer, struct request *request, bool comparing)
{
    const char *format = request_parameter(request, "format");
    const char *by = request_parameter(request, "by");
    const char *event = request_parameter(request, "event");

    *answer = (struct profile_answer){
        .format = profile_format_find(format ? format : "json", comparing, &request->error), .event = PROFILE_KINDS};
    if (!answer->format)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "'format'%s: %s", comparing ? " of a comparison" : "",
                            request->error.text);
    if (by && !profile_weight_parse(by, &answer->by, &request->error))
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "'by': %s", request->error.text);
    if (event && !profile_kind_parse(event, &answer->event, &request->error))
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "'event': %s", request->error.text);
    return profile_answer_read_pid(request, &answer->pid);
}

/* With `or_all`, a profile that holds nothing of the process stays whole. False if memory ran out. */
static bool narrow(struct profile **profile, uint32_t pid, bool or_all)
{
    struct profile *part = profile_create_for(profile_event(*profile));

    if (!part)
        return false;
    profile_merge(part, *profile, pid);
    if (or_all && !profile_stack_count(part)) {
        profile_destroy(part);
        return true;
    }
    profile_destroy(*profile);
    *profile = part;
    return true;
}

/* Names the flame graph's script by its hash, so that no captured name could run even if it got past the escaping. */
static bool allow_svg_script(struct request *request)
{
    struct slice script = find_page_file(SVG_SCRIPT)->bytes;
    unsigned char digest[SHA256_SIZE];
    gnutls_hash_hd_t hash;
    gnutls_datum_t text;

    if (gnutls_hash_init(&hash, GNUTLS_DIG_SHA256))
        return false;
    /* In the document it begins on a new line. */
    bool hashed = !gnutls_hash(hash, "\n", 1) && !gnutls_hash(hash, script.data, script.length);
    gnutls_hash_deinit(hash, digest);
    if (!hashed || gnutls_base64_encode2(&(gnutls_datum_t){digest, sizeof digest}, &text))
        return false;
    snprintf(request->policy_text, sizeof request->policy_text, SVG_POLICY, (int)text.size, (const char *)text.data);
    gnutls_free(text.data);
    request->policy = request->policy_text;
    return true;
}

bool profile_answer_write(struct profile_answer *answer, struct request *request)
{
    /* The base often predates a restart, and so lacks this pid. */
    if (answer->pid &&
        (!narrow(&answer->profile, answer->pid, false) || (answer->base && !narrow(&answer->base, answer->pid, true))))
        return request_fail_memory(request);
    struct profile_view view = {.profile = answer->profile, .base = answer->base, .by = answer->by};
    if (!profile_view_check(&view, &request->error))
        return request_succeeded(request, ANSWER_REFUSED);
    if (!answer->format->write(request->answer.stream, &view))
        return request_fail_memory(request);
    request->content_type = answer->format->content_type;
    if (answer->format->write == profile_write_svg && !allow_svg_script(request))
        return request_fail_memory(request);
    if (answer->format->binary)
        request_set_header(request, MHD_HTTP_HEADER_CONTENT_DISPOSITION, "attachment; filename=\"profile.pb.gz\"");
    return true;
}

void profile_answer_release(struct profile_answer *answer)
{
    profile_destroy(answer->profile);
    profile_destroy(answer->base);
}
