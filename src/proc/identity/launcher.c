#include "proc/identity/launcher.h"

#include "base/ascii.h"
#include "base/macros.h"
#include "proc/identity/words.h"

#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" ASCII_DIGITS
/* Modules and objects that say how an application is served, and not which it is. */
#define COMMON_MODULES                                                                                                 \
    "wsgi asgi main app application server api run index src config core project proj celery celery_app celeryapp "    \
    "tasks worker create_app make_app get_app factory"
#define COMMON_DATA_FOLDERS "data pgdata postgres postgresql pgsql lib var"
/* Options whose value can look like `module:object`, and those that take none. */
#define LOOKALIKE_OPTIONS "-b --bind -c --config -k --worker-class --logger-class --loop --http --ws -e --env"
#define SWITCHES "--preload --reload -D --daemon -R --capture-output --reuse-port --factory --proxy-headers"

static enum launched name_it(char service[SERVICE_SIZE], const char *prefix, struct slice text)
{
    snprintf(service, SERVICE_SIZE, "%s%.*s", prefix, (int)MIN(text.length, SERVICE_SIZE), text.data);
    return text.length ? LAUNCHED_NAMED : LAUNCHED_COMMON;
}

/* Takes the next argument, or the next word of a title. */
static bool next_word(struct slice *rest, struct slice *word)
{
    *word = SLICE("");
    while (rest->length && !word->length) {
        *word = words_first(words_first(*rest, '\0'), ' ');
        *rest = slice_skip(*rest, word->length + 1);
    }
    return word->length;
}

/* Of `-A shop`, `-Ashop`, `--app shop` or `--app=shop`. Empty if there is none. */
static struct slice option_value(struct slice arguments, const char *letter, const char *option)
{
    for (struct slice word; next_word(&arguments, &word);) {
        word = slice_skip(word, ascii_skip(word, 0, "("));
        struct slice value = slice_skip(word, strlen(letter));
        if (slice_equals(words_first(word, '='), slice_of(option)))
            value = slice_skip(word, strlen(option) + 1);
        else if (!slice_starts_with(word, slice_of(letter)))
            continue;
        if (!value.length)
            next_word(&arguments, &value);
        return word_without_suffix(value, SLICE(")"));
    }
    return SLICE("");
}

/* `shop.wsgi:application` is shop, and `shop:admin` stays as it is. */
static enum launched name_python_application(struct slice target, char service[SERVICE_SIZE])
{
    target = words_first(target, '(');
    struct slice module = words_first(target, ':');
    struct slice object = slice_skip(target, module.length + 1);

    if (object.length && !word_is_listed(object, COMMON_MODULES))
        return name_it(service, "", target);
    while (module.length) {
        const char *dot = memrchr(module.data, '.', module.length);
        size_t start = dot ? (size_t)(dot - module.data) + 1 : 0;
        if (!word_is_listed(slice_skip(module, start), COMMON_MODULES))
            break;
        module.length = start - (start > 0);
    }
    return name_it(service, "", module);
}

static bool is_python_name(struct slice text)
{
    return text.length && !ascii_is_digit(text.data[0]) && ascii_skip(text, 0, IDENTIFIER ".") == text.length;
}

/* These servers have hundreds of options, so the application is told by its form. */
static struct slice find_python_application(struct slice arguments, const char *name)
{
    struct slice bare = SLICE("");
    struct slice before = SLICE("");
    struct slice word;

    while (next_word(&arguments, &word) && !word_has(word_last_part(word), slice_of(name)))
        continue;
    for (; next_word(&arguments, &word); before = word) {
        struct slice module = words_first(word, ':');
        bool is_value =
            ascii_at(before, 0) == '-' && !word_has(before, SLICE("=")) && !word_is_listed(before, SWITCHES);
        if (!is_python_name(module) || word_is_listed(before, LOOKALIKE_OPTIONS))
            continue;
        if (is_python_name(words_first(slice_skip(word, module.length + 1), '(')))
            return word;
        if (!is_value && module.length == word.length && !bare.length)
            bare = word;
    }
    return bare;
}

static enum launched name_python_server(struct slice arguments, const char *name, char service[SERVICE_SIZE])
{
    struct slice title = words_first(arguments, '\0');
    struct slice target = strcmp(name, "gunicorn") ? SLICE("") : option_value(arguments, "-n", "--name");

    /* `gunicorn: worker [shop.wsgi]` has the same as --name, or else the application. */
    if (slice_starts_with(title, SLICE("gunicorn: ")))
        target =
            word_without_suffix(words_first(slice_skip(title, ascii_find(title, 0, "[") + 1), ']'), SLICE("gunicorn"));
    else if (!target.length)
        target = find_python_application(arguments, name);
    return name_python_application(target, service);
}

static enum launched name_pool(struct slice arguments, char service[SERVICE_SIZE])
{
    const struct slice title = SLICE("php-fpm: pool ");
    struct slice rest = slice_skip(arguments, title.length);
    struct slice pool;

    if (!slice_starts_with(arguments, title) || !next_word(&rest, &pool))
        return LAUNCHED_NOTHING;
    return name_it(service, "", slice_equals(pool, SLICE("www")) ? SLICE("") : pool);
}

/* Every process of a cluster works in its data folder. Debian's is like `/var/lib/postgresql/15/main`. */
static enum launched name_cluster(struct slice folder, char service[SERVICE_SIZE])
{
    struct slice last = word_last_part(folder);

    while (last.length && word_is_listed(last, COMMON_DATA_FOLDERS))
        last = word_last_part(folder = word_parent(folder));
    struct slice version = word_last_part(word_parent(folder));
    if (version.length && ascii_skip(version, 0, ASCII_DIGITS ".") == version.length)
        last = (struct slice){version.data, (size_t)(last.data - version.data) + last.length};
    return name_it(service, "postgres/", last);
}

enum launched launcher_find_application(const struct process_facts *facts, const char *name, char service[SERVICE_SIZE])
{
    if (word_is_listed(slice_of(name), "gunicorn uvicorn hypercorn daphne granian"))
        return name_python_server(facts->arguments, name, service);
    if (word_is_listed(slice_of(name), "celery celeryd"))
        return name_python_application(option_value(facts->arguments, "-A", "--app"), service);
    if (!strcmp(name, "php-fpm"))
        return name_pool(facts->arguments, service);
    return strcmp(name, "postgres") ? LAUNCHED_NOTHING : name_cluster(facts->folder_path, service);
}

bool launcher_is_parents(const struct process_facts *facts)
{
    return slice_starts_with(facts->arguments, SLICE("[celeryd: ")) && word_has(facts->arguments, SLICE("PoolWorker-"));
}
