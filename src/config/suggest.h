#ifndef TALKMAP_CONFIG_SUGGEST_H
#define TALKMAP_CONFIG_SUGGEST_H

/* The one of `names` (ended by NULL) that `typed` most likely stands for, or NULL if none is near. Letter case,
 * `-` and `_` are ignored; a typo, two swapped letters, and a name's start or end alone are all near. Among equals
 * the first wins. */
const char *suggest_nearest(const char *typed, const char *const *names);

#endif
