"""What changes on a busy machine: the hooks in every send and read rest, and the CPUs get rings of their own."""
import contextlib
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from sandbox import wait_until

from .harness import Topology, only
from .unix_workload import Workload, assert_edges

pytestmark = only("ebpf")
CPUS = sorted(os.sched_getaffinity(0))
needs_two_cpus = pytest.mark.skipif(CPUS[:2] != [0, 1], reason="it needs the first two CPUs")
NOISE = """import socket
listener = socket.create_server(("127.0.0.1", 7000))
one, other = socket.create_connection(("127.0.0.1", 7000)), listener.accept()[0]
while True:
    for sender, receiver in ((one, other), (other, one)):
        sender.send(b"\\xfe" * 16)
        receiver.recv(16)
"""
# For each line, it sends a byte. At the end of its input it closes.
SENDER = """import socket, sys
with socket.create_connection(("127.0.0.1", 8000)) as peer:
    for line in sys.stdin:
        peer.send(b"\\xfe")
"""


def descriptors(watcher):
    texts = []
    for path in Path(f"/proc/{watcher.process.pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            texts.append(path.read_text())
    return "".join(texts)


def hooks_rest(watcher):
    return not re.search(r"tp_name:\s+(sock_(send|recv)_length|tcp_rcv_space_adjust)", descriptors(watcher))


def ring_bytes(watcher):
    return [int(size) for size in re.findall(r"(?s)map_type:\s+27\n.*?max_entries:\s+(\d+)", descriptors(watcher))]


def pause(watcher):
    watcher.process.send_signal(signal.SIGSTOP)
    wait_until("talkmap to stop", lambda: "(stopped)" in Path(f"/proc/{watcher.process.pid}/status").read_text())


def resume(watcher):
    watcher.process.send_signal(signal.SIGCONT)


def make_noise(bench):
    return bench.sandbox.start("nice", "-n", "-10", sys.executable, "-IS", "-c", NOISE)


@contextlib.contextmanager
def resting(bench, watcher):
    """talkmap is stopped meanwhile, so that it can't put the hooks back."""
    def paused_at_rest():
        if not hooks_rest(watcher):
            return False
        pause(watcher)
        return hooks_rest(watcher) or resume(watcher)

    assert not hooks_rest(watcher)
    noise = make_noise(bench)
    wait_until("the hooks to rest", paused_at_rest)
    noise.kill()
    yield
    resume(watcher)


def send(sender, sink):
    print(file=sender.stdin, flush=True)
    assert sink.stdout.readline() == "read\n"


def start_sink(bench, ending):
    sink = bench.script("sink.py", "sink.py", ending, 8000)
    assert sink.stdout.readline() == "listening\n"
    return sink


def send_once(bench, sink):
    sender = bench.sandbox.start(sys.executable, "-IS", "-c", SENDER)
    send(sender, sink)
    sender.stdin.close()
    assert sink.stdout.readline() == "done\n"


def callees(topology):
    """The listener is one too if the reader takes a second to start."""
    return [edge["callee"] for edge in topology.edges if edge["port"] == 8000]


def test_unix_sockets_count_once_before_during_and_after_a_rest(bench):
    def hold_kept():
        workload.hold("kept", 1, 3)
        kept.append(workload.wanted["kept"])

    workload = Workload(lambda name, *arguments: bench.script("unix_peer.py", name, *arguments))
    kept = []
    with bench.map() as topology:
        hold_kept()
        with resting(bench, topology.watcher):
            hold_kept()
            for kind in ("plain", "forking", "peek", "vectors", "sendfile", "splice", "large", "oneway", "short"):
                workload.hold(kind, 3, 2)
            workload.hold("greeting", 3, 0)
        wait_until("the hooks to come back", lambda: not hooks_rest(topology.watcher))
        hold_kept()
        workload.hold("mixed", 20, 2)
    workload.wanted["kept"] = {key: sum(part[key] for part in kept) for key in kept[0]} | {"open_connections": 1}
    assert_edges(topology, workload.wanted, payload=False)


@pytest.mark.parametrize("ending", ["close", "exit"])
def test_a_reader_that_never_sends_is_named(bench, ending):
    sink = start_sink(bench, ending)
    with bench.map() as topology:
        send_once(bench, sink)
    assert "reader.py" in callees(topology)


def test_during_a_rest_it_is_named_as_it_closes(bench):
    sink = start_sink(bench, "close")
    with bench.map() as topology, resting(bench, topology.watcher):
        send_once(bench, sink)
    assert "reader.py" in callees(topology)


def test_one_that_stays_brings_the_hooks_back_for_all_the_noise(bench):
    def is_back():
        send(sender, sink)
        return not hooks_rest(topology.watcher)

    sink = start_sink(bench, "exit")
    with bench.map() as topology:
        make_noise(bench)
        wait_until("the hooks to rest", lambda: hooks_rest(topology.watcher))
        sender = bench.sandbox.start(sys.executable, "-IS", "-c", SENDER)
        wait_until("the hooks to come back", is_back)
        send(sender, sink)
    assert "reader.py" in callees(topology)


def test_the_rings_grow_with_the_traffic_and_lose_nothing(bench):
    def has_grown():
        client.call(method="POST", body="x" * 4000, times=100)
        batches.append(100)
        return len(ring_bytes(topology.watcher)) > 1

    bench.server(8000)
    batches = []
    with bench.map() as topology:
        assert ring_bytes(topology.watcher) == [8 << 20]
        client = bench.client(8000)
        wait_until("more rings", has_grown)
        for _ in range(10):
            has_grown()
        assert sum(ring_bytes(topology.watcher)) >= 16 << 20
    topology.edge(8000, calls=sum(batches), **client.totals)
    topology.assert_exact()


@needs_two_cpus
def test_a_backlog_in_several_rings_is_read_in_order(bench):
    server = bench.server(8000)
    watcher = bench.watch("map", "--format", "json", "--buffer-size", "16M")
    assert ring_bytes(watcher).count(8 << 20) == 2
    pause(watcher)
    for turn in range(6):
        os.sched_setaffinity(server.pid, [CPUS[turn % 2]])
        client = bench.client(8000)
        for hop in range(4):
            os.sched_setaffinity(client.process.pid, [CPUS[hop % 2]])
            client.call(f"/{'ab'[hop % 2]}?status={(200, 503)[hop % 2]}", times=25)
        client.close()
    resume(watcher)
    topology = Topology().load(watcher.stop())
    edge = topology.edge(8000, caller="client.py", callee="server.py", connections=6, calls=600, errors=300)
    assert {endpoint["name"]: endpoint["errors"] for endpoint in edge["endpoints"]} == {"GET /a": 0, "GET /b": 300}
    topology.assert_exact()


@needs_two_cpus
def test_one_full_ring_closes_all_so_that_a_stall_shows(bench):
    def connect(port, cpu):
        bench.server(port, cpus=[cpu])
        return bench.client(port, cpus=[cpu])

    watcher = bench.watch("map", "--format", "json", "--buffer-size", "16M")
    flood, trickle = connect(8000, 0), connect(8001, 1)
    pause(watcher)
    flood.call(method="POST", body="x" * 8000, times=1000)
    trickle.call(times=5)
    resume(watcher)
    topology = Topology().load(watcher.stop())
    assert topology.capture["lost_events"] > 0
    topology.edge(8001, calls=0, **trickle.totals)
