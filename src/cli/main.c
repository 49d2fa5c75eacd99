#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "cli/command.h"

/* A closed standard stream's number would go to the next socket or file, which would then get our messages. The
 * placeholder can't be written to, so a result sent there is still an error. */
static void fill_closed_streams(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            _exit(STATUS_FAILED);
    }
}

int main(int count, char **arguments)
{
    fill_closed_streams();
    /* A closed pipe and a file size limit then show as write errors. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* A shell starts a background job with SIGINT ignored. */
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    return (int)command_dispatch(count ? arguments + 1 : arguments);
}
