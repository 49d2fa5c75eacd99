"""Crowds of real processes and connections, through eBPF in a sandbox."""
import json
import re
import resource
import shutil
import signal
import sys
from pathlib import Path

import pytest

from sandbox import Sandbox, obstacle, wait_until

from .measures import CEILING, MB, assert_flat

pytestmark = pytest.mark.alone


class Swarm:
    def __init__(self, sandbox, binary):
        self.sandbox, self.binary = sandbox, binary
        for name in ("server", "client"):
            shutil.copy(binary.parent / "tests/swarm", sandbox.folder / name)
        self.server = sandbox.start("./server", "serve")
        assert self.server.stdout.readline() == "listening\n"

    def watch(self, *flags):
        return self.sandbox.watch(self.binary, "map", "--format", "json", *flags, capture="ebpf")


@pytest.fixture
def swarm(binary):
    if obstacle():
        pytest.skip(obstacle())
    with Sandbox() as sandbox:
        yield Swarm(sandbox, binary)


def need_files(count):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < count + 100:
        pytest.skip(f"a process may not open {count} files")


def memory(watcher, figure="RssAnon"):
    return 1024 * int(re.search(rf"{figure}:\s*(\d+)", Path(f"/proc/{watcher.process.pid}/status").read_text())[1])


def finish(watcher, count):
    """Checks the peak and the totals, and returns the topology. Only a reported loss excuses a missing call."""
    peak = memory(watcher, "VmHWM")
    document = json.loads(watcher.stop())
    print(f"peak {peak / MB:.1f} MB, {document['capture']}")
    totals = {name: sum(edge[name] for edge in document["edges"]) for name in ("connections", "calls")}
    assert peak < CEILING
    assert totals["connections"] == count or "closing_totals" in document["capture"]["limits_hit"]
    assert 0 <= count - totals["calls"] <= document["capture"]["lost_events"]
    return document


def grow(swarm, watchers, mode, count):
    """Runs a tenth of the swarm and then the rest. Returns each watcher's memory after both."""
    swarm.sandbox.run("./client", mode, count // 10)
    early = [memory(watcher) for watcher in watchers]
    for _ in range(9):
        swarm.sandbox.run("./client", mode, count // 10)
    return zip(early, map(memory, watchers))


def test_dead_processes_leave_nothing_behind(swarm):
    watchers = swarm.watch(), swarm.watch("--per-pid")
    plain, per_pid = grow(swarm, watchers, "processes", 100_000)
    assert_flat("processes", *plain)
    # Where pids are used again, their edges get more calls and so more histogram pages, up to the cap on those.
    assert_flat("processes with --per-pid", *per_pid, allowance=9 * MB)
    by_program, by_pid = (finish(watcher, 100_000) for watcher in watchers)
    assert [len(node["pids"]) for node in by_program["nodes"] if node["name"] == "client"] == [256]
    assert "pid_nodes" in by_pid["capture"]["limits_hit"]
    assert len(by_pid["nodes"]) > 4000


def test_closed_connections_leave_nothing_behind(swarm):
    watcher = swarm.watch()
    [sizes] = grow(swarm, [watcher], "connections", 120_000)
    assert_flat("connections", *sizes)
    finish(watcher, 120_000)


def test_the_memory_of_a_burst_goes_back_to_the_system(swarm):
    count = 14_000
    need_files(count)
    watcher = swarm.watch()
    idle = memory(watcher)
    client = swarm.sandbox.start("./client", "hold", count)
    assert client.stdout.readline() == "holding\n"
    wait_until("the connections to take memory", lambda: memory(watcher) > idle + 8 * MB)
    busy = memory(watcher)
    client.communicate()
    swarm.server.kill()
    try:
        wait_until("the memory to go back", lambda: memory(watcher) < idle + (busy - idle) / 2, 5)
    finally:
        print(f"\nidle {idle / MB:.1f} MB, busy {busy / MB:.1f} MB, afterwards {memory(watcher) / MB:.1f} MB")
    finish(watcher, count)


def test_sockets_that_the_kernels_table_has_no_room_for_are_watched_as_well(swarm):
    count = 17_000  # and twice as many sockets
    need_files(count)
    watcher = swarm.watch()
    client = swarm.sandbox.start("./client", "hold", count)
    assert client.stdout.readline() == "holding\n"
    swarm.sandbox.run("./client", "connections", 1000)
    client.communicate()
    assert finish(watcher, count + 1000)["capture"]["limits_hit"] == {}


MANY_SOCKETS = """
import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
if sys.argv[1] == "listeners":
    held = [socket.create_server(("127.0.0.2", 1024 + number)) for number in range(17_000)]
else:
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 5300))
    held = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(17_000)]
    for client in held:
        client.sendto(b"x", ("127.0.0.1", 5300))
        server.recv(1)
"""


@pytest.mark.parametrize("limit", ["listeners", "udp_conversations"])
def test_too_many_sockets_are_counted_and_hide_no_call(swarm, limit):
    need_files(17_000)
    watcher = swarm.watch()
    swarm.sandbox.run(sys.executable, "-c", MANY_SOCKETS, limit)
    swarm.sandbox.run("./client", "connections", 10)
    document = json.loads(watcher.stop())
    assert set(document["capture"]["limits_hit"]) == {limit}
    assert sum(edge["calls"] for edge in document["edges"]) == 10
    datagrams = sum(edge["request_bytes"] for edge in document["edges"] if edge["transport"] == "udp")
    assert datagrams == (17_000 if limit == "udp_conversations" else 0)


def test_more_connections_close_unseen_than_the_overflow_table_holds(swarm):
    watcher = swarm.watch("--buffer-size", "256K")
    watcher.process.send_signal(signal.SIGSTOP)
    swarm.sandbox.run("./client", "connections", 40_000)
    watcher.process.send_signal(signal.SIGCONT)
    document = json.loads(watcher.stop())
    assert "closing_totals" in document["capture"]["limits_hit"]
    assert 32_768 <= sum(edge["connections"] for edge in document["edges"]) < 40_000
