"""`talkmap top` on files, in tmux."""
import os
import re
import shlex
import signal

import pytest

from cli_support import BINARY, FILE_HEADER, POWERLESS, capture, conversation, outages, queries
from terminal import Terminal
from trace_support import capture_of, checkout

COLOUR = r"\x1b\[(?:\d+;)*3[0-8][;m]"


@pytest.fixture
def top(tmp_path):
    """Runs `top` on a capture, from a shell that then prints its status."""
    terminal = Terminal(tmp_path, "env", "PS1=ready:", "dash", "-i")
    terminal.shows("ready:")
    terminal.before = terminal.state()

    def start(content, *flags, environment=(), piped=False):
        (tmp_path / "in.pcap").write_bytes(content)
        words = ["env", *environment, *POWERLESS, BINARY, "top", "-r", "-" if piped else "in.pcap", *flags]
        (tmp_path / "run").write_text(f"echo $$ > pid; exec {shlex.join(words)}")
        return terminal.press(f"{'cat in.pcap | ' * piped}sh run; echo status=$?", "Enter")

    yield start
    try:
        if terminal.ask("alternate_on") == "1":
            terminal.press("C-c").shows("status=0")
    finally:
        terminal.close()


def shop(body=b"pool exhausted"):
    calls = [("/busy", 200, 8001, 0.01)] * 6 + [("/slow", 200, 8002, 0.5)] + [("/fine", 200, 8003, 0.02)] * 2
    calls += [("/pay?token=hunter2", 503, 8003, 0.02), ("/pay", 200, 8003, 0.02)]
    return FILE_HEADER + b"".join(conversation(index, index, path, status, port, body if status > 499 else b"ok", delay)
                                  for index, (path, status, port, delay) in enumerate(calls))


def test_the_edge_where_failures_begin_comes_first_and_is_marked(top):
    screen = top(capture_of(checkout(0) + checkout(1)), "--traces").shows("2 failures begin here")
    assert re.findall(r"^[ >]([*!])192.*-> (\S+)", screen, re.M)[0] == ("*", "192.0.2.4:8080")


def ports(screen):
    return re.findall(r"^[ >][ !]192.*:(\d+) ", screen, re.M)


def test_two_keys_lead_to_the_failing_body_and_escape_leads_back(top):
    terminal = top(shop())
    screen = terminal.shows("3 edges", "1 failing")
    assert ports(screen) == ["8003", "8001", "8002"]
    assert re.search(r"^>!.*:8003 +0\.40 +25\.0% +20\.0ms +20\.0ms +\d+B .*▇", screen, re.M)
    terminal.press("Enter").selects("GET /pay")
    assert "hunter2" not in terminal.press("Enter").shows("Sample 1 of 2", "pool exhausted", "token=REDACTED  503")
    terminal.press("n").shows("Sample 2 of 2", "| ok")
    terminal.press("Escape").selects("GET /pay")
    terminal.press("Down", "Enter").shows("GET /fine  200")
    terminal.press("Escape", "Escape").selects(":8003")


def test_an_outage_with_no_error_status_is_marked_and_explained(top):
    terminal = top(outages())
    assert ports(terminal.shows("4 edges", "3 failing"))[3] == "8000"
    for port, reason, below in [("8001", "1 response was cut off", "200, response cut off"),
                                ("8002", "1 caller gave up", "200, caller gave up"),
                                ("8003", "1 request is still waiting", "Is it hung?")]:
        assert re.search(r"^>!.* 100% ", terminal.press("/", port, "Enter").shows(f"Filter: {port} ", reason), re.M)
        terminal.press("Enter", "Enter").shows(below)
        terminal.press(*["Escape"] * (2 if port == "8003" else 3)).shows(":8000")


def test_a_sql_edge_lists_its_statements(top):
    long = "SELECT id, customer, total, currency, created FROM orders WHERE customer = 7 AND state = 'open' ORDER BY id"
    terminal = top(queries([long, long, "SELECT * FROM orders WHERE id = 4"]))
    terminal.shows("1 edge")
    terminal.press("Enter").shows("SELECT orders", "t statements", without="WHERE")
    terminal.press("t").shows("STATEMENT", "SELECT * FROM orders WHERE id = ?", "customer = ?")
    terminal.press("Enter", "t").selects("SELECT orders")


def test_sort_filter_and_a_selection_that_follows(top):
    terminal = top(shop(), piped=True)
    terminal.shows("3 edges")
    terminal.press("Down").selects(":8001")
    assert ports(terminal.press("s").shows("sort: rate")) == ["8001", "8003", "8002"]
    assert ports(terminal.press("s", "s").shows("sort: p99")) == ["8002", "8003", "8001"]
    assert ports(terminal.press("r").shows("reversed")) == ["8001", "8003", "8002"]
    terminal.selects(":8001")
    assert ports(terminal.press("/", "8002", "Enter").shows("Filter: 8002 ")) == ["8002"]
    terminal.press("/", "q").shows("Nothing matches")
    assert len(ports(terminal.press("Escape").shows(":8001"))) == 3
    terminal.press("?").shows("Pause or resume", "Filter by", "Quit")
    terminal.press("Escape").selects(":8001")


def test_rule_flags_choose_the_samples(top):
    terminal = top(shop(), "--5xx", "--no-redact")
    terminal.shows("3 edges")
    terminal.press("Enter", "Enter").shows("Sample 1 of 1", "hunter2")
    terminal.press("Escape").selects("GET /pay")
    terminal.press("Down", "Enter").shows("No sample of this endpoint")


@pytest.mark.parametrize("locale, shown", [("C.UTF-8", "é日"), ("C", r"\u00e9\u65e5")])
def test_captured_text_is_shown_and_not_obeyed(top, locale, shown):
    terminal = top(shop("\x1b]2;owned\x07\x1b[2J\u009b\u202e%sé日".encode()), environment=[f"LC_ALL={locale}"])
    assert terminal.shows("3 edges").isascii() == (locale == "C")
    terminal.press("Enter", "Enter").shows(r"\x1b]2;owned\x07\x1b[2J\u009b\u202e%s" + shown)
    assert terminal.ask("pane_title") != "owned"


@pytest.mark.parametrize("value", ["", "1"])
def test_no_color(top, value):
    terminal = top(shop(), environment=[f"NO_COLOR={value}"])
    terminal.shows("3 edges")
    assert bool(re.search(COLOUR, terminal.screen("-e"))) == (not value)


def test_every_level_survives_every_size(top):
    terminal = top(shop(b"first " + b"x" * 3000 + b" last"), environment=["LINES=24", "COLUMNS=80"])
    terminal.shows("3 edges")
    for key, text in [("g", ":8003"), ("Enter", "GET /pay"), ("Enter", "first")]:
        terminal.press(key)
        for columns, lines in [(1, 1), (12, 3), (200, 60), (50, 12)]:
            terminal.tmux("resize-window", "-x", columns, "-y", lines)
            terminal.until(lambda screen: columns < 50 or text in screen and "q quit" in screen.splitlines()[-1])
    terminal.press("End").shows("last", "Host: shop.example", without="first")


def test_a_long_list_scrolls(top):
    terminal = top(FILE_HEADER + b"".join(conversation(n, n, "/", 200, port=8000 + n) for n in range(100)))
    terminal.shows("100 edges", "row 1 of 100")
    terminal.press("End").shows("row 100 of 100")
    assert len(ports(terminal.screen())) == 18


def test_losses_are_shown(top):
    terminal = top(shop()[:-5])
    terminal.shows("Incomplete", "file_truncated")
    terminal.press("L").shows("The file is cut off")


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM, signal.SIGHUP])
def test_the_terminal_is_restored(top, tmp_path, ending):
    terminal = top(shop())
    terminal.shows("3 edges")
    assert terminal.state() != terminal.before
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(int((tmp_path / "pid").read_text()), ending)
    terminal.shows("talkmap: capturing", "status=0")
    assert terminal.state() == terminal.before


def test_suspend_and_resume(top):
    terminal = top(shop())
    terminal.shows("3 edges")
    terminal.press("C-z").shows(f"status={128 + signal.SIGTSTP}")
    assert terminal.state() == terminal.before
    terminal.press("fg; echo status=$?", "Enter").shows("3 edges")
    terminal.press("Down").selects(":8001")


@pytest.mark.parametrize("content, term, cause", [(b"no capture at all" * 9, "xterm", "in.pcap"),
                                                  (capture([]), "dumb", "cannot move its cursor"),
                                                  (capture([]), "no-such", "unknown terminal")],
                         ids=["file", "dumb", "unknown"])
def test_errors_leave_the_terminal_alone(top, content, term, cause):
    terminal = top(content, environment=[f"TERM={term}"])
    terminal.shows(cause, "status=1")
    assert terminal.state() == terminal.before


def test_a_pipe_is_refused_before_the_capture_is_opened(talkmap):
    assert "use 'talkmap map'" in talkmap.refusal("top", "-r", "absent.pcap", status=1)
