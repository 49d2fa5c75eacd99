#ifndef TALKMAP_BASE_LOG_H
#define TALKMAP_BASE_LOG_H

/* Writes `talkmap: ` and one line to standard error. Control characters in it are shown, not obeyed. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
