/* The data folder and its lock. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/history/database.h"

#define HISTORY_FILE "history.db"
#define REPLAY_FILE "replay.db"

static bool make_folder(const char *folder, struct error *error)
{
    char parent[PATH_MAX];

    snprintf(parent, sizeof parent, "%s", folder);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/')) && slash[strspn(slash, "/")];) {
        *slash = '\0';
        mkdir(parent, 0700);
        *slash = '/';
    }
    return mkdir(folder, 0700) == 0 || errno == EEXIST || error_set(error, "can't make the data folder %s: %m", folder);
}

/* A folder that holds other things may be shared, as /tmp is, and keeps its mode. */
static void make_private_if_empty(const char *folder, int descriptor)
{
    DIR *listing = opendir(folder);
    size_t entries = 0;
    struct stat status;

    if (!listing)
        return;
    for (const struct dirent *entry; !entries && (entry = readdir(listing));)
        entries += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(listing);
    if (!entries && fstat(descriptor, &status) == 0 && !(status.st_mode & S_ISVTX))
        fchmod(descriptor, 0700);
}

static bool open_database(const char *folder, int descriptor, bool replay, struct database *database,
                          struct error *error)
{
    char whole[PATH_MAX];
    char history[PATH_MAX + 16];
    char replayed[PATH_MAX + 16];

    /* SQLite would take a relative path that begins with `file:` for a URI. */
    if (!realpath(folder, whole))
        return error_set(error, "can't open the data folder %s: %m", folder);
    snprintf(history, sizeof history, "%s/" HISTORY_FILE, whole);
    snprintf(replayed, sizeof replayed, "%s/" REPLAY_FILE, whole);
    if (!database_inspect(history, error) || !database_inspect(replayed, error))
        return false;
    make_private_if_empty(whole, descriptor);
    unlinkat(descriptor, REPLAY_FILE, 0);
    unlinkat(descriptor, REPLAY_FILE "-wal", 0);
    unlinkat(descriptor, REPLAY_FILE "-shm", 0);
    return replay ? database_open(database, replayed, error) : database_open_or_stand_in(database, history, error);
}

int folder_open(const char *folder, bool replay, struct database *database, struct error *error)
{
    if (!make_folder(folder, error))
        return -1;
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) {
        error_set(error, "can't open the data folder %s: %m", folder);
        return -1;
    }
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
        if (open_database(folder, descriptor, replay, database, error))
            return descriptor;
    } else if (errno == EWOULDBLOCK) {
        error_set(error, "the data folder %s is already in use: another talkmap daemon has locked it", folder);
    } else {
        error_set(error, "can't lock the data folder %s: %m", folder);
    }
    close(descriptor);
    return -1;
}
