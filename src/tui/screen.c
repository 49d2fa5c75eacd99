#include "tui/screen.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#undef columns /* a macro of term.h */

#include "base/thread.h"
#include "tui/draw.h"
#include "tui/terminal.h"

#define ESCAPE_DELAY_MS 25
#define USE_MAP "use 'talkmap map' for output to a pipe or a file"

struct screen {
    FILE *keyboard;
    struct termios modes; /* as they were found */
    int signals;
    int wake;          /* wakes the thread: there is new data, or it must stop */
    int ended;         /* from the thread */
    int real_messages; /* standard error while it is held back; else -1 */
    pthread_t thread;
    bool started;
    bool opened; /* ncurses took the terminal */
    atomic_bool stopping;
    atomic_bool has_ended;
    _Atomic(struct view_data *) newest;
    struct view view; /* the thread's */
};

/* Any UTF-8 locale becomes C.UTF-8 and any other C, since a language's case rules would upset the parsers. */
static void choose_locale(void)
{
    if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        setlocale(LC_CTYPE, "C");
    else
        setlocale(LC_CTYPE, "C.UTF-8");
}

static bool check_terminal(struct error *error)
{
    const char *name = getenv("TERM");
    int status = 0;

    if (!isatty(STDOUT_FILENO))
        return error_set(error, "top needs a terminal; " USE_MAP);
    if (!name || !*name)
        return error_set(error, "top needs a terminal, and TERM is not set; set it, or use 'talkmap map'");
    if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
        return error_set(error, "unknown terminal '%s'; set TERM=xterm, or use 'talkmap map'", name);
    bool capable = cursor_address != NULL;
    del_curterm(cur_term);
    return capable || error_set(error, "the terminal '%s' cannot move its cursor; use 'talkmap map'", name);
}

/* Standard input may be the capture. */
static bool open_keyboard(struct screen *screen, struct error *error)
{
    int descriptor =
        isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open("/dev/tty", O_RDONLY | O_CLOEXEC);

    screen->keyboard = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    if (screen->keyboard)
        return true;
    error_set(error, "top needs a terminal to read keys from: %m; " USE_MAP);
    close(descriptor);
    return false;
}

static bool open_descriptors(struct screen *screen, struct error *error)
{
    static const int numbers[] = {SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH};
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t index = 0; index < ARRAY_LENGTH(numbers); index++)
        sigaddset(&signals, numbers[index]);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    screen->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    screen->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    screen->ended = eventfd(0, EFD_CLOEXEC);
    return (screen->signals >= 0 && screen->wake >= 0 && screen->ended >= 0) ||
           error_set(error, "cannot watch the terminal: %m");
}

struct screen *screen_create(struct error *error)
{
    choose_locale();
    if (!check_terminal(error))
        return NULL;
    struct screen *screen = calloc(1, sizeof *screen);
    if (!screen)
        return error_null(error, "out of memory");
    screen->real_messages = -1;
    if (open_descriptors(screen, error) && open_keyboard(screen, error))
        return screen;
    screen_destroy(screen);
    return NULL;
}

void screen_destroy(struct screen *screen)
{
    if (!screen)
        return;
    if (screen->keyboard)
        fclose(screen->keyboard);
    close(screen->signals);
    close(screen->wake);
    close(screen->ended);
    view_destroy(&screen->view);
    view_data_destroy(screen->newest);
    free(screen);
}

static int translate(int key)
{
    static const int presses[][2] = {
        {KEY_UP, PRESS_UP},       {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT}, {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},   {KEY_END, PRESS_END},       {KEY_ENTER, PRESS_ENTER},
        {'\n', PRESS_ENTER},      {'\r', PRESS_ENTER},        {0x1b, PRESS_ESCAPE},
        {0x7f, PRESS_BACKSPACE},  {'\b', PRESS_BACKSPACE},    {KEY_BACKSPACE, PRESS_BACKSPACE},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(presses); index++) {
        if (presses[index][0] == key)
            return presses[index][1];
    }
    return MIN(key, PRESS_NONE);
}

static void take_keys(struct view *view)
{
    for (int key; !view->closed && (key = getch()) != ERR;) {
        if (key == '\f')
            clearok(curscr, TRUE);
        else if (translate(key) != PRESS_NONE)
            view_press(view, translate(key));
    }
}

static void mask_signal(int how, int number)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, number);
    pthread_sigmask(how, &signals, NULL);
}

/* Returns once the process has been continued. */
static void suspend(void)
{
    /* In a pipeline the shell may have taken the terminal back already, and endwin would then raise SIGTTOU. */
    mask_signal(SIG_BLOCK, SIGTTOU);
    endwin();
    mask_signal(SIG_UNBLOCK, SIGTTOU);
    raise(SIGTSTP);
    mask_signal(SIG_UNBLOCK, SIGTSTP);
    mask_signal(SIG_BLOCK, SIGTSTP);
    reset_prog_mode();
    keypad(stdscr, TRUE);
}

/* Asked before each drawing, since SIGWINCH comes only from a controlling terminal. */
static void fit_terminal(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_row || !size.ws_col ||
        !is_term_resized(size.ws_row, size.ws_col))
        return;
    resize_term(size.ws_row, size.ws_col);
    clearok(curscr, TRUE);
}

static void take_signals(struct screen *screen)
{
    struct signalfd_siginfo signal;

    while (read(screen->signals, &signal, sizeof signal) > 0) {
        if (signal.ssi_signo == SIGHUP || signal.ssi_signo == SIGQUIT)
            screen->view.closed = true;
        if (signal.ssi_signo == SIGTSTP)
            suspend();
        if (signal.ssi_signo == SIGCONT && !isendwin())
            reset_prog_mode();
        clearok(curscr, TRUE);
    }
}

static void run_event_loop(struct screen *screen)
{
    struct view *view = &screen->view;
    struct pollfd waits[] = {
        {.fd = fileno(screen->keyboard), .events = POLLIN},
        {.fd = screen->signals, .events = POLLIN},
        {.fd = screen->wake, .events = POLLIN},
    };
    eventfd_t count = 0;

    while (!view->closed && !screen->stopping) {
        struct view_data *data = view->paused ? NULL : atomic_exchange(&screen->newest, NULL);
        if (data)
            view_update(view, data);
        if (view->closed)
            return;
        fit_terminal();
        draw_view(view);
        if (poll(waits, ARRAY_LENGTH(waits), -1) < 0 && errno != EINTR)
            return;
        if (waits[0].revents & (POLLERR | POLLHUP | POLLNVAL))
            return;
        eventfd_read(screen->wake, &count);
        if (waits[0].revents)
            take_keys(view);
        take_signals(screen);
    }
}

static SCREEN *open_terminal(struct screen *screen)
{
    const char *no_colour = getenv("NO_COLOR");

    /* Else LINES and COLUMNS would outrank the real size. */
    use_env(FALSE);
    use_tioctl(TRUE);
    /* ncurses leaves SIGTSTP alone if it finds it ignored. Else it discards one that comes while it draws. */
    sighandler_t earlier = signal(SIGTSTP, SIG_IGN);
    SCREEN *terminal = newterm(NULL, stdout, screen->keyboard);
    signal(SIGTSTP, earlier);
    if (!terminal)
        return NULL;
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    if (!no_colour || !*no_colour)
        terminal_use_colours();
    return terminal;
}

static void *run(void *argument)
{
    struct screen *screen = argument;

    /* These stop a background job that would use the terminal, but only if its thread takes them. */
    mask_signal(SIG_UNBLOCK, SIGTTOU);
    mask_signal(SIG_UNBLOCK, SIGTTIN);
    SCREEN *terminal = open_terminal(screen);

    screen->opened = terminal != NULL;
    if (terminal) {
        run_event_loop(screen);
        endwin();
        delscreen(terminal);
    }
    screen->has_ended = true;
    eventfd_write(screen->ended, 1);
    return NULL;
}

static void hold_messages(struct screen *screen)
{
    int held = isatty(STDERR_FILENO) ? memfd_create("messages", MFD_CLOEXEC) : -1;

    if (held < 0)
        return;
    screen->real_messages = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (screen->real_messages >= 0)
        dup2(held, STDERR_FILENO);
    close(held);
}

static void release_messages(struct screen *screen)
{
    char text[4096];
    ssize_t length = 0;

    if (screen->real_messages < 0)
        return;
    for (off_t at = 0; (length = pread(STDERR_FILENO, text, sizeof text, at)) > 0; at += length) {
        if (write(screen->real_messages, text, (size_t)length) != length)
            break;
    }
    dup2(screen->real_messages, STDERR_FILENO);
    close(screen->real_messages);
    screen->real_messages = -1;
}

bool screen_start(struct screen *screen, struct error *error)
{
    tcgetattr(STDOUT_FILENO, &screen->modes);
    hold_messages(screen);
    screen->started = thread_start(&screen->thread, "view", run, screen, error);
    if (!screen->started)
        release_messages(screen);
    return screen->started;
}

void screen_show(struct screen *screen, struct view_data *data)
{
    view_data_destroy(atomic_exchange(&screen->newest, data));
    eventfd_write(screen->wake, 1);
}

int screen_descriptor(const struct screen *screen)
{
    return screen->ended;
}

bool screen_has_ended(const struct screen *screen)
{
    return screen->has_ended;
}

static bool ends_within_a_second(const struct screen *screen)
{
    return poll(&(struct pollfd){.fd = screen->ended, .events = POLLIN}, 1, 1000) > 0;
}

static void wait_for_thread(struct screen *screen)
{
    if (ends_within_a_second(screen))
        return;
    /* Unblocks the thread's write: undoes Ctrl-S, and discards output that nothing reads. */
    tcflow(STDOUT_FILENO, TCOOFF);
    tcflush(STDOUT_FILENO, TCOFLUSH);
    tcflow(STDOUT_FILENO, TCOON);
    if (ends_within_a_second(screen))
        return;
    tcsetattr(STDOUT_FILENO, TCSANOW, &screen->modes);
    _exit(EXIT_FAILURE);
}

bool screen_stop(struct screen *screen, struct error *error)
{
    if (!screen->started)
        return true;
    screen->stopping = true;
    eventfd_write(screen->wake, 1);
    wait_for_thread(screen);
    pthread_join(screen->thread, NULL);
    screen->started = false;
    release_messages(screen);
    if (!screen->opened)
        return error_set(error, "cannot open the terminal; use 'talkmap map'");
    return !screen->view.failed || error_set(error, "out of memory");
}
