#include "proc/identity/interpreter.h"

#include "base/ascii.h"
#include "base/macros.h"

static const struct interpreter interpreters[] = {
    {.name = "python",
     .aliases = "pypy platform-python",
     .valued = "-W -X -Q --check-hash-based-pycs --jit",
     .code = "-c",
     .module = "-m"},
    {.name = "node",
     .aliases = "nodejs",
     .valued = "-r -C --require --import --loader --experimental-loader --conditions --env-file --env-file-if-exists "
               "--input-type --title --inspect-port --watch-path --icu-data-dir --openssl-config --redirect-warnings "
               "--disable-warning --dns-result-order --unhandled-rejections --max-http-header-size --diagnostic-dir "
               "--report-dir --report-directory --report-filename --cpu-prof-dir --heap-prof-dir --tls-keylog "
               "--heapsnapshot-signal --trace-event-categories --allow-fs-read --allow-fs-write",
     .code = "-e -p -pe --eval --print",
     .subcommands = "inspect",
     .whole_words = true},
    {.name = "deno",
     .valued = "-c -L --config --import-map --cert --location --seed --log-level --port --host --ext --cwd",
     .code = "eval",
     .subcommands = "run serve task",
     .whole_words = true},
    {.name = "bun",
     .valued = "-r -d -l --preload --define --loader --cwd --env-file --port --conditions --tsconfig-override",
     .code = "-e -p --eval --print",
     .subcommands = "run x",
     .whole_words = true},
    {.name = "ruby",
     .aliases = "jruby truffleruby",
     .valued = "-I -r -C -E --encoding --enable --disable --external-encoding --internal-encoding",
     .attached = "-W -F -K -i -x -0",
     .code = "-e"},
    {.name = "perl", .valued = "-I", .attached = "-M -m -C -D -d -F -V -i -x", .code = "-e -E"},
    {.name = "php",
     .valued = "-c -d -z -S -t --php-ini --define --server --docroot",
     .code = "-r -R --run",
     .script = "-f -F --file"},
    {.name = "java",
     .valued = "-cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --add-opens "
               "--add-exports --add-reads --patch-module --limit-modules --enable-native-access --source",
     .module = "-m --module",
     .whole_words = true},
    {.name = "dotnet",
     .valued = "--runtimeconfig --depsfile --additionalprobingpath --additional-deps --fx-version --roll-forward "
               "-c --configuration --urls --launch-profile",
     .subcommands = "exec run watch",
     .whole_words = true},
    {.name = "mono", .aliases = "mono-sgen", .valued = "--config", .whole_words = true},
    {.name = "lua", .aliases = "luajit", .valued = "-l -j", .attached = "-O", .code = "-e"},
    {.name = "sh",
     .aliases = "bash rbash dash ash hush zsh ksh mksh csh tcsh fish",
     .valued = "-o -O +o +O --rcfile --init-file",
     .code = "-c -s --command",
     .shell = true},
};

/* `python3.13t` is python and `perl5.36-x86_64-linux-gnu` is perl, but `node2vec` is not node. */
static struct slice without_version(struct slice program)
{
    size_t start = ascii_find(program, 0, ASCII_DIGITS);
    struct slice build = slice_skip(program, ascii_skip(program, start, ASCII_DIGITS "."));

    if (build.length && !word_is_listed(build, "d m t u dm td -dbg") && !word_has(build, SLICE("-linux-")))
        return program;
    return word_without_suffix(slice_head(program, start), SLICE("-"));
}

const struct interpreter *interpreter_find(struct slice program)
{
    program = without_version(program);
    for (size_t i = 0; i < ARRAY_LENGTH(interpreters); i++)
        if (slice_equals(program, slice_of(interpreters[i].name)) || word_is_listed(program, interpreters[i].aliases))
            return &interpreters[i];
    return NULL;
}

/* The list's own copy of `option`, which outlives the caller's. */
static struct slice listed_copy(struct slice option, const char *list)
{
    struct words items = {slice_of(list), ' '};
    struct slice item = SLICE("");
    while (words_next(&items, &item) && !slice_equals(item, option))
        continue;
    return item;
}

/* Takes `option` with its value. False if it has none, so that more options may follow in the same word. */
static bool take_option(const struct interpreter *interpreter, struct slice option, struct slice value,
                        struct words *arguments, struct interpreted *found)
{
    bool script = word_is_listed(option, interpreter->script);
    bool module = word_is_listed(option, interpreter->module);

    if (word_is_listed(option, interpreter->code)) {
        *found = (struct interpreted){INTERPRETED_CODE, listed_copy(option, interpreter->code)};
        return true;
    }
    if (!script && !module && !word_is_listed(option, interpreter->valued))
        return word_is_listed(option, interpreter->attached);
    if (!value.length)
        words_next(arguments, &value);
    if (script)
        *found = (struct interpreted){INTERPRETED_SCRIPT, value};
    else if (module) /* Java writes `module/class` */
        *found = (struct interpreted){INTERPRETED_MODULE, words_first(value, '/')};
    return true;
}

static void take_options(const struct interpreter *interpreter, struct slice word, struct words *arguments,
                         struct interpreted *found)
{
    if (interpreter->whole_words || slice_starts_with(word, SLICE("--"))) {
        struct slice option = words_first(word, '=');
        take_option(interpreter, option, slice_skip(word, option.length + 1), arguments, found);
        return;
    }
    for (size_t i = 1; i < word.length; i++) {
        const char option[] = {word.data[0], word.data[i]};
        if (take_option(interpreter, (struct slice){option, sizeof option}, slice_skip(word, i + 1), arguments, found))
            return;
    }
}

static bool is_option(const struct interpreter *interpreter, struct slice word)
{
    /* `@file` holds more of Java's options, and `+e` unsets one of a shell's. */
    return word.data[0] == '-' || (word.data[0] == '@' && interpreter->whole_words) ||
           (word.data[0] == '+' && interpreter->shell) || word_is_listed(word, interpreter->code);
}

struct interpreted interpreter_parse(const struct interpreter *interpreter, struct words arguments)
{
    struct interpreted found = {INTERPRETED_NOTHING, SLICE("")};

    for (struct slice word; found.kind == INTERPRETED_NOTHING && words_next(&arguments, &word);) {
        if (!word.length || word_is_listed(word, interpreter->subcommands))
            continue;
        /* To a shell, a lone dash only ends the options. */
        if (slice_equals(word, SLICE("-")) && !interpreter->shell)
            found = (struct interpreted){INTERPRETED_CODE, word};
        else if (is_option(interpreter, word))
            take_options(interpreter, word, &arguments, &found);
        else
            found = (struct interpreted){INTERPRETED_SCRIPT, word};
    }
    return found;
}
