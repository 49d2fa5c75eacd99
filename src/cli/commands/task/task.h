#ifndef TALKMAP_CLI_COMMANDS_TASK_TASK_H
#define TALKMAP_CLI_COMMANDS_TASK_TASK_H

#include "cli/remote.h"
#include "profile/event.h"

/* What the flags of `task start` have said. Starts zeroed. */
struct task_request {
    const char *service;
    const char *name;
    const char *start;
    const char *duration;
    const char *url;
    const char *endpoint;
    const char *dump_period;
    uint32_t max_traces;
    uint32_t pid;
    uint32_t frequency;
    struct rule_settings rules;
};

extern const struct flag TASK_REQUEST_FLAGS[];

#define TASK_TYPE_SIZE 64

/* Spells `on-cpu` as `ON_CPU`. */
void task_type_normalize(const char *text, char type[TASK_TYPE_SIZE]);
/* Takes the first of a list such as `cpu,alloc`. False at its end, or at a word that is no event. */
bool task_next_event(const char **events, enum profile_kind *kind);
/* Whether tasks of this type keep samples and a topology. The others take a profile. */
bool task_type_samples_calls(const char *type);

/* The body that starts a task of `type`. `events` may be NULL. The daemon judges it. The caller frees it. */
enum exit_status task_request_write(const struct task_request *request, const char *type, const char *events,
                                    char **body, struct error *error);

/* Each takes the API's JSON. */
void task_write_table(FILE *stream, const json_t *tasks);
void task_write_summary(FILE *stream, const json_t *task);
bool task_is_over(const json_t *task);
bool task_was_cancelled(const json_t *task);

/* How to show a task's result. */
struct task_result_settings {
    const char *output;
    const char *format; /* NULL for a summary and the usual views */
    const char *by;
    const char *events; /* joined by commas; NULL for all that it has */
};

/* The names of every format of a result, for a flag's `choice`. */
const char *task_result_format(size_t index);

/* Whether a task of `type` has such a result. Only then can it be shown. */
bool task_result_verify(const char *type, const struct task_result_settings *settings, struct error *error);
bool task_result_show(struct client *client, const json_t *task, const struct task_result_settings *settings,
                      struct error *error);

#endif
