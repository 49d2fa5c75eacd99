#include "capture/tls/files.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/macros.h"
#include "capture/tls/links.h"
#include "capture/tls/reasons.h"
#include "proc/procfs/rooted_file.h"

#define LINGER_NS (600 * SECOND_NS)
#define SKIPPED_SLOTS 8192
/* An empty place counts as room only if a usual file's probes fit as well. */
#define USUAL_PROBES 16
/* Enough for a program's headers and its build id. */
#define HEAD_BYTES 4096

/* One state of one file's contents, as stat tells them apart. */
struct version {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t modified_ns;
    uint64_t changed_ns;
};

struct probed_file {
    tls_file_handle handle; /* 0 if the place is empty */
    int descriptor;
    struct writer_watch watch;
    uint64_t kernel_inode;
    struct version version;
    uint64_t head_hash;
    size_t probes;
    bool kept;   /* since the last release */
    bool unused; /* at the last release, and since */
    uint64_t last_use_ns;
    struct tls_links links;
};

/* A file that gets no probes. A slot holds the last that hashed to it; forgetting one costs reading it again. */
struct skipped_file {
    struct version version;
    const char *obstacle;
};

struct tls_files {
    struct tls_attach_options options;
    struct process_scan *scan;
    bool returns_are_safe;
    bool refusal_logged;
    atomic_bool abandoned;
    atomic_uint_fast64_t interruptions;
    struct writers writers;
    uint32_t generation;
    size_t count;
    size_t probes;
    struct probed_file probed[TLS_MAX_FILES];
    struct skipped_file skipped[SKIPPED_SLOTS];
};

struct tls_files *tls_files_create(const struct tls_attach_options *options, struct process_scan *scan)
{
    struct tls_files *files = calloc(1, sizeof *files);

    if (!files)
        return NULL;
    files->options = *options;
    files->scan = scan;
    files->returns_are_safe = tls_links_returns_are_safe();
    writers_open(&files->writers);
    return files;
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

static struct version version_of(const struct stat *status)
{
    return (struct version){.device = status->st_dev,
                            .inode = status->st_ino,
                            .size = (uint64_t)status->st_size,
                            .modified_ns = nanoseconds(status->st_mtim),
                            .changed_ns = nanoseconds(status->st_ctim)};
}

static uint64_t hash_head(int descriptor)
{
    char head[HEAD_BYTES];
    ssize_t length = pread(descriptor, head, sizeof head, 0);

    return hash_bytes(0, head, length > 0 ? (size_t)length : 0);
}

static void announce(const struct tls_files *files, const struct probed_file *file, bool ready)
{
    if (files->options.on_ready && !files->abandoned)
        files->options.on_ready(files->options.owner, file->handle % TLS_MAX_FILES, ready);
}

typedef bool file_test(const struct probed_file *file, const void *argument);

static bool release_where(struct tls_files *files, file_test *test, const void *argument)
{
    struct tls_links *sets[TLS_MAX_FILES];
    int descriptors[TLS_MAX_FILES];
    size_t count = 0;

    for (struct probed_file *file = files->probed; file < files->probed + TLS_MAX_FILES; file++) {
        if (!file->handle || !test(file, argument))
            continue;
        announce(files, file, false);
        files->interruptions += !file->unused;
        writers_unwatch(&files->writers, file->watch);
        descriptors[count] = file->descriptor;
        file->handle = 0;
        files->count--;
        files->probes -= file->probes;
        sets[count++] = &file->links;
    }
    if (count)
        tls_links_detach(sets, count);
    /* Closing ends the lease and lets a writer go on, so it comes after the probes are gone. */
    for (size_t index = 0; index < count; index++)
        close(descriptors[index]);
    return count;
}

static bool is_any(const struct probed_file *file, const void *argument)
{
    return file != argument;
}

static bool is_this(const struct probed_file *file, const void *argument)
{
    return file == argument;
}

/* A new time alone is no change: `touch` makes one. */
static bool has_changed(const struct probed_file *file, const void *written_watch)
{
    struct stat status;

    return (written_watch && file->watch.number == *(const int *)written_watch) ||
           writers_are_waiting(file->watch, file->descriptor) || fstat(file->descriptor, &status) ||
           (uint64_t)status.st_size != file->version.size ||
           (nanoseconds(status.st_mtim) != file->version.modified_ns && hash_head(file->descriptor) != file->head_hash);
}

static bool is_done_with(const struct probed_file *file, const void *now_ns)
{
    struct stat status;

    return file->unused && (*(const uint64_t *)now_ns - file->last_use_ns > LINGER_NS ||
                            fstat(file->descriptor, &status) || !status.st_nlink);
}

void tls_files_destroy(struct tls_files *files)
{
    if (!files)
        return;
    release_where(files, is_any, NULL);
    writers_close(&files->writers);
    free(files);
}

void tls_files_abandon(struct tls_files *files)
{
    files->abandoned = true;
}

bool tls_files_keep(struct tls_files *files, tls_file_handle handle)
{
    struct probed_file *file = &files->probed[handle % TLS_MAX_FILES];

    if (file->handle != handle)
        return false;
    file->kept = true;
    file->unused = false;
    return true;
}

void tls_files_release_unused(struct tls_files *files)
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);

    for (struct probed_file *file = files->probed; file < files->probed + TLS_MAX_FILES; file++) {
        if (!file->handle)
            continue;
        if (file->kept)
            file->last_use_ns = now_ns;
        file->unused = !file->kept;
        file->kept = false;
    }
    release_where(files, is_done_with, &now_ns);
}

const struct writers *tls_files_writers(const struct tls_files *files)
{
    return &files->writers;
}

bool tls_files_release_changed(struct tls_files *files)
{
    bool released = false;

    for (int watch; (watch = writers_next(&files->writers)) >= 0;)
        released |= release_where(files, has_changed, &watch);
    return release_where(files, has_changed, NULL) || released;
}

void tls_files_count(struct tls_files *files, struct counters *counters)
{
    counters_hit_limit(counters, LIMIT_TLS_INTERRUPTED, atomic_exchange(&files->interruptions, 0));
}

static const struct probed_file *longest_unused(const struct tls_files *files)
{
    const struct probed_file *longest = NULL;

    for (const struct probed_file *file = files->probed; file < files->probed + TLS_MAX_FILES; file++) {
        if (file->handle && file->unused && (!longest || file->last_use_ns < longest->last_use_ns))
            longest = file;
    }
    return longest;
}

static enum tls_shortage shortage_for(const struct tls_files *files, size_t probes)
{
    if (files->count == TLS_MAX_FILES)
        return TLS_SHORT_OF_FILES;
    return files->probes + probes > TLS_MAX_PROBES ? TLS_SHORT_OF_PROBES : TLS_SHORT_OF_NOTHING;
}

bool tls_files_have_room(const struct tls_files *files)
{
    return !shortage_for(files, USUAL_PROBES) || longest_unused(files);
}

static struct tls_verdict short_of(enum tls_shortage shortage)
{
    return (struct tls_verdict){
        .obstacle = shortage == TLS_SHORT_OF_FILES ? TLS_REASON_FILE_LIMIT : TLS_REASON_PROBE_LIMIT,
        .shortage = shortage,
    };
}

static struct tls_verdict found(struct tls_files *files, const struct probed_file *file)
{
    tls_files_keep(files, file->handle);
    return (struct tls_verdict){.file = file->handle};
}

static bool needs_return_probes(const struct tls_sites *sites)
{
    for (size_t index = 0; index < sites->count; index++) {
        if (sites->sites[index].role == TLS_SSL_RETURN)
            return true;
    }
    return false;
}

static struct tls_verdict refused(struct tls_files *files, const char *path)
{
    if (errno == EMFILE || errno == ENFILE)
        return (struct tls_verdict){.obstacle = TLS_REASON_PROBE_LIMIT, .shortage = TLS_SHORT_OF_PROBES};
    if (!files->refusal_logged)
        log_line("cannot probe %s: %s%s", path, strerror(errno),
                 errno == EPERM || errno == EACCES ? " (--tls needs CAP_SYS_ADMIN)" : "");
    files->refusal_logged = true;
    return (struct tls_verdict){.obstacle = TLS_REASON_REFUSED};
}

/* Takes the descriptor if the verdict has a file. */
static struct tls_verdict attach(struct tls_files *files, struct probed_file wanted, const struct tls_sites *sites,
                                 const char *path)
{
    uint32_t number = 0;

    if (!files->returns_are_safe && needs_return_probes(sites))
        return (struct tls_verdict){.obstacle = TLS_REASON_UNSAFE_KERNEL};
    if (!wanted.kernel_inode || files->abandoned)
        return (struct tls_verdict){.obstacle = TLS_REASON_NOT_YET};
    while (shortage_for(files, sites->count)) {
        if (!release_where(files, is_this, longest_unused(files)))
            return short_of(shortage_for(files, sites->count));
    }
    while (files->probed[number].handle)
        number++;
    wanted.watch = writers_watch(&files->writers, wanted.descriptor);
    /* It may have been written to since its symbols were read. */
    bool changed = has_changed(&wanted, NULL);
    if (changed || !tls_links_attach(&wanted.links, wanted.descriptor, sites, number, files->options.programs)) {
        struct tls_verdict verdict =
            changed ? (struct tls_verdict){.obstacle = TLS_REASON_NOT_YET} : refused(files, path);
        writers_unwatch(&files->writers, wanted.watch);
        return verdict;
    }
    files->generation = files->generation % (UINT32_MAX / TLS_MAX_FILES) + 1;
    wanted.handle = files->generation * TLS_MAX_FILES + number;
    wanted.probes = sites->count;
    files->probed[number] = wanted;
    files->count++;
    files->probes += sites->count;
    announce(files, &wanted, true);
    return found(files, &wanted);
}

/* Takes `descriptor` if the verdict has a file. */
static struct tls_verdict probe_opened(struct tls_files *files, int descriptor, struct version version,
                                       const char *path)
{
    const struct probed_file wanted = {.descriptor = descriptor,
                                       .kernel_inode = process_scan_inode(files->scan, descriptor),
                                       .version = version,
                                       .head_hash = hash_head(descriptor)};
    struct tls_sites sites;

    for (const struct probed_file *same = files->probed; same < files->probed + TLS_MAX_FILES; same++) {
        if (!same->handle || same->kernel_inode != wanted.kernel_inode)
            continue;
        if (!has_changed(same, NULL)) {
            close(descriptor);
            return found(files, same);
        }
        release_where(files, is_this, same);
    }
    tls_sites_find(descriptor, &sites);
    return sites.count ? attach(files, wanted, &sites, path) : (struct tls_verdict){.obstacle = sites.obstacle};
}

static struct tls_verdict unopened(void)
{
    if (errno == EACCES || errno == EPERM)
        return (struct tls_verdict){.obstacle = TLS_REASON_DENIED};
    return (struct tls_verdict){.obstacle = errno == ENODEV ? NULL : TLS_REASON_NOT_YET};
}

static struct tls_verdict probe_located(struct tls_files *files, int located, struct version version, const char *path)
{
    struct skipped_file *skipped = &files->skipped[hash_bytes(0, &version, sizeof version) % SKIPPED_SLOTS];

    if (!memcmp(&skipped->version, &version, sizeof version))
        return (struct tls_verdict){.obstacle = skipped->obstacle};
    for (const struct probed_file *file = files->probed; file < files->probed + TLS_MAX_FILES; file++) {
        if (file->handle && !memcmp(&file->version, &version, sizeof version))
            return found(files, file);
    }
    struct stat status;
    int descriptor = located_file_open(located, &status);
    if (descriptor < 0)
        return unopened();
    struct tls_verdict verdict = probe_opened(files, descriptor, version, path);
    if (!verdict.file)
        close(descriptor);
    if (!verdict.file && !tls_verdict_may_change(&verdict))
        *skipped = (struct skipped_file){.version = version, .obstacle = verdict.obstacle};
    return verdict;
}

bool tls_verdict_may_change(const struct tls_verdict *verdict)
{
    return verdict->shortage || (verdict->obstacle && !strcmp(verdict->obstacle, TLS_REASON_NOT_YET));
}

struct tls_verdict tls_files_probe(struct tls_files *files, uint32_t pid, const struct code_mapping *mapping)
{
    struct stat status;
    int located = mapped_file_locate(pid, mapping, &status);

    if (located < 0)
        return unopened();
    struct tls_verdict verdict = probe_located(files, located, version_of(&status), mapping->path);
    close(located);
    return verdict;
}
