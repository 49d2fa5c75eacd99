"""`talkmap top` on live traffic, in tmux."""
import pytest

from terminal import Terminal

from .harness import only


@pytest.fixture
def terminal(tmp_path):
    made = Terminal(tmp_path, "sleep", "600")
    yield made
    made.close()


def start_top(bench, terminal, *flags):
    return bench.watch("top", *flags, wrapper=["sh", "-c", 'TERM=screen LC_ALL=C.UTF-8 exec "$@" <"$0" >"$0"',
                                               terminal.device])


def test_from_a_live_edge_to_its_body_and_through_a_pause(bench, terminal):
    bench.server(8000)
    bench.server(8001, name="pay.py")
    before, watcher = terminal.state(), start_top(bench, terminal)
    terminal.shows("Waiting for traffic")
    bench.client(8000).call("/fine", times=20)
    terminal.selects("client.py -> server.py:8000")
    terminal.press("Down", "p").shows("PAUSED")
    bench.client(8001).call("/charge?status=503&text=pool+exhausted")
    assert "pay.py" not in terminal.press("w").shows("PAUSED", "1 edge")
    terminal.press("p").shows("\n !client.py -> pay.py:8001", "\n> client.py -> server.py:8000")
    terminal.press("Up", "Enter", "Enter").shows("| pool exhausted")
    terminal.press("q")
    watcher.finish()
    assert terminal.state() == before


@only("ebpf")
def test_the_duration_ends_it(bench, terminal):
    before = terminal.state()
    start_top(bench, terminal, "--duration", "300ms").finish()
    assert terminal.state() == before


@only("ebpf")
def test_a_stalled_terminal_stalls_neither_capture_nor_the_end(bench, terminal):
    bench.server(8000)
    before, watcher = terminal.state(), start_top(bench, terminal, "--buffer-size", "1M")
    terminal.shows("Waiting for traffic")
    terminal.press("C-s", "?", "?", "s")
    client = bench.client(8000)
    client.call("/", "POST", "x" * 3000, times=1000)
    assert "sort: rate" not in terminal.screen()
    terminal.press("C-q").shows("1000 calls", without="Incomplete")
    terminal.press("C-s", "s")
    watcher.stop()
    assert terminal.state() == before
