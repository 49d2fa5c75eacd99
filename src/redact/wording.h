#ifndef TALKMAP_REDACT_WORDING_H
#define TALKMAP_REDACT_WORDING_H

#include "talkmap/slice.h"

/* Tells what people write from what machines make up. */

/* Whether it is one of the words that error messages are made of, in any case. */
bool wording_is_common(struct slice word);

/* Whether it finds fault in those words alone, and so quotes no secret: `["This password is too short."]`. */
bool wording_is_complaint(struct slice text);

/* A name or a sentence: `last_login`, `db-creds`, `No such user.` */
bool wording_is_plain(struct slice text);

/* Whether it has a run of six or more letters and digits, with some of each: `hunter2`, but not `sha256`. */
bool wording_is_mixed(struct slice text);

/* Whether it has a run that looks generated: `Zq9SeKrEt77x`, but not `S3AccessDenied` or `oauth2callback`. */
bool wording_is_random(struct slice text);

#endif
