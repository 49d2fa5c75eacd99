#include "proc/identity/name.h"

#include <stdio.h>

#include "base/ascii.h"
#include "base/macros.h"
#include "proc/identity/interpreter.h"

#define COMMAND_LENGTH 15 /* the kernel cuts comm here */

/* Script names so common that the folder is needed to tell them apart. */
#define COMMON_SCRIPTS "index.js main.py app.py __main__.py"

struct command_line {
    struct slice program; /* the last part of its name */
    struct words arguments;
    bool titled; /* the program wrote over its arguments */
};

static char *join(char name[NAME_SIZE], struct slice first, const char *between, struct slice second)
{
    snprintf(name, NAME_SIZE, "%.*s%s%.*s", (int)MIN(first.length, NAME_SIZE), first.length ? first.data : "", between,
             (int)MIN(second.length, NAME_SIZE), second.length ? second.data : "");
    return name;
}

static char *copy(char name[NAME_SIZE], struct slice text)
{
    return join(name, text.length ? text : SLICE("unknown"), "", SLICE(""));
}

static struct slice undeleted(struct slice file)
{
    return word_last_part(word_without_suffix(file, SLICE(" (deleted)")));
}

static bool is_loader(struct slice program)
{
    return slice_starts_with(program, SLICE("ld.so")) ||
           ((slice_starts_with(program, SLICE("ld-")) || slice_starts_with(program, SLICE("ld64."))) &&
            word_has(program, SLICE(".so")));
}

static bool is_multicall(struct slice program)
{
    return word_is_listed(program, "busybox busybox.static toybox");
}

static bool is_command(struct slice program, const struct process_facts *facts)
{
    return program.length && slice_equals(slice_head(program, COMMAND_LENGTH), facts->command);
}

static bool has_more(struct words arguments)
{
    for (struct slice word; words_next(&arguments, &word);)
        if (word.length)
            return true;
    return false;
}

/* A space in the first argument marks a title, unless it is in the path of the program itself. */
static bool is_title(struct slice first, struct slice executable, const struct process_facts *facts)
{
    if (!word_has(first, SLICE(" ")))
        return false;
    struct slice last = word_last_part(first);
    bool path = first.data[0] == '/' || first.data[0] == '.';
    return !slice_equals(last, executable) && !(path && is_command(last, facts));
}

/* Takes off the dash of a login shell and what titles put around a name: `nginx:`, `(sd-pam)`, `[celeryd:`. */
static struct slice undecorated(struct slice word)
{
    word = word_last_part(words_first(word, ':'));
    word = slice_skip(word, ascii_skip(word, 0, "-@(["));
    while (word.length && strchr(")]", word.data[word.length - 1]))
        word.length--;
    return word;
}

static struct command_line split(const struct process_facts *facts, struct slice executable)
{
    struct command_line line = {.arguments = {facts->arguments, '\0'}};
    struct slice first = SLICE("");

    words_next(&line.arguments, &first);
    line.titled = is_title(first, executable, facts);
    if (line.titled) {
        line.arguments = (struct words){first, ' '};
        words_next(&line.arguments, &first);
        line.program = undecorated(first);
    } else if (!slice_starts_with(first, SLICE("/proc/"))) {
        line.program = undecorated(word_last_part(first));
    }
    return line;
}

/* `ld.so --library-path lib ./server` is server, and `busybox httpd` is httpd. */
static void skip_launchers(struct command_line *line)
{
    struct slice word;

    while ((is_loader(line->program) || is_multicall(line->program)) && words_next(&line->arguments, &word)) {
        if (word_is_listed(word, "--library-path --preload --audit --argv0 --inhibit-rpath --glibc-hwcaps-prepend "
                                 "--glibc-hwcaps-mask"))
            words_next(&line->arguments, &word);
        else if (word.length && word.data[0] != '-')
            line->program = word_last_part(word);
    }
}

/* The last part of the folder that `path` names; empty if that is the root or lies above the working directory. */
static struct slice folder_of(struct slice path, struct slice working_folder)
{
    size_t climbs = 0;

    for (struct slice part = word_last_part(path); part.length; part = word_last_part(path)) {
        path.length = (size_t)(part.data - path.data);
        if (slice_equals(part, SLICE("..")))
            climbs++;
        else if (!slice_equals(part, SLICE(".")) && climbs-- == 0)
            return part;
    }
    return climbs || path.length ? SLICE("") : undeleted(working_folder);
}

static char *name_script(struct slice path, const struct process_facts *facts, char name[NAME_SIZE])
{
    struct slice file = word_last_part(path);

    if (word_is_listed(file, ". ..")) {
        struct slice folder = folder_of(path, facts->folder_path);
        return copy(name, folder.length ? folder : file);
    }
    if (word_is_listed(file, COMMON_SCRIPTS)) {
        struct slice folder = folder_of(slice_head(path, (size_t)(file.data - path.data)), facts->folder_path);
        if (folder.length)
            return join(name, folder, "/", file);
    }
    return copy(name, file);
}

static char *name_interpreted(const struct interpreter *interpreter, const struct command_line *line,
                              const struct process_facts *facts, char name[NAME_SIZE], struct slice *script)
{
    struct interpreted found = interpreter_parse(interpreter, line->arguments);

    if (found.kind == INTERPRETED_SCRIPT)
        *script = found.text;
    if (found.kind == INTERPRETED_SCRIPT && found.text.length)
        return name_script(found.text, facts, name);
    if (found.kind == INTERPRETED_MODULE && found.text.length)
        return copy(name, found.text);
    if (interpreter->shell)
        return copy(name, line->program);
    if (found.kind == INTERPRETED_CODE)
        return join(name, slice_of(interpreter->name), " ", found.text);
    return copy(name, slice_of(interpreter->name));
}

/* With no usable argument. Any thread may rename itself, so comm serves only where the executable says little. */
static struct slice name_from_kernel(const struct process_facts *facts, struct slice executable)
{
    bool generic =
        !executable.length || interpreter_find(executable) || is_multicall(executable) || is_loader(executable);
    return generic && facts->command.length ? facts->command : executable;
}

/* A title often begins with the program's name, but `worker 3 idle` does not. For a script there is no better name, so
 * its title is used. */
static bool title_names_program(struct slice word, struct slice executable, const struct process_facts *facts)
{
    return !executable.length || interpreter_find(executable) || slice_starts_with(executable, word) ||
           is_command(word, facts);
}

/* These servers start under one name and title their workers with another. */
static struct slice family_of(struct slice program)
{
    if (slice_starts_with(program, SLICE("php-fpm")))
        return SLICE("php-fpm");
    return slice_equals(program, SLICE("postmaster")) ? SLICE("postgres") : program;
}

char *name_process(const struct process_facts *facts, char name[NAME_SIZE], struct slice *script)
{
    struct slice executable = undeleted(facts->executable_path);
    struct command_line line = split(facts, executable);

    *script = SLICE("");
    if (!line.program.length || (line.titled && !title_names_program(line.program, executable, facts)))
        line.program = name_from_kernel(facts, executable);
    skip_launchers(&line);

    const struct interpreter *interpreter = interpreter_find(line.program);
    /* An interpreter under another name still has its arguments; one that set a title has none left. */
    if (!interpreter && !line.titled && has_more(line.arguments))
        interpreter = interpreter_find(executable);
    if (interpreter)
        return name_interpreted(interpreter, &line, facts, name, script);
    return copy(name, family_of(line.program));
}

bool name_is_parents(const struct process_facts *facts)
{
    return word_has(facts->arguments, SLICE("\0-c\0from multiprocessing."));
}
