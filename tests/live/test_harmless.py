"""What becomes of talkmap never touches the traffic, and what it missed meanwhile is told."""
import json
import re
import signal
import subprocess
import time
from pathlib import Path

from sandbox import SEARCH_PATH, wait_until

from .harness import only

SMALL_RING = ("--buffer-size", "256K")
CONNECTIONS = """
import socket, sys
for _ in range(int(sys.argv[1])):
    with socket.create_connection(("127.0.0.1", 8000)) as peer:
        peer.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        received = len(peer.makefile("rb").read())
print(received)
"""


def kernel_objects(pid):
    """The (kind, id) of each program, map and link that a process holds."""
    text = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", text, re.M))


def exists(kind, number):
    command = ["bpftool", kind, "show", "id", number]
    return not subprocess.run(command, capture_output=True, env={"PATH": SEARCH_PATH}).returncode


@only("ebpf")
def test_nothing_stays_attached_after_kill(bench):
    bench.server(8000)
    watcher = bench.watch("map")
    client = bench.client(8000)
    client.call()
    held = kernel_objects(watcher.process.pid)
    assert {kind for kind, _ in held} == {"prog", "map", "link"} and all(exists(*thing) for thing in held)
    watcher.process.kill()
    wait_until("the kernel to free them", lambda: not any(exists(*thing) for thing in held))
    assert client.call() == 200


def test_two_runs_at_once(bench):
    bench.server(8000)
    with bench.map() as outer:
        client = bench.client(8000)
        client.call(times=5)
        with bench.map() as inner:
            client.call(times=7)
        client.call(times=3)
    outer.edge(8000, calls=15, connections=1, **client.totals)
    inner.edge(8000, calls=7, connections=0)


def test_loss_is_reported_and_parsing_resumes(bench):
    bench.server(8000)
    with bench.map(*(SMALL_RING if bench.capture == "ebpf" else ("--buffer-size", "4M"))) as topology:
        client = bench.client(8000)
        client.call("/before?status=201", times=10)
        topology.watcher.process.send_signal(signal.SIGSTOP)
        assert client.call("/during?size=10000", times=1500) == 200
        topology.watcher.process.send_signal(signal.SIGCONT)
        time.sleep(1)
        client.call("/after?status=202", times=10)
    edge = topology.edge(8000, connections=1, unanswered=0, **client.totals)
    assert topology.capture["lost_events"] > 0 and topology.capture["gaps"] > 0
    assert (edge["status"]["201"], edge["status"]["202"]) == (10, 10) and edge["status"].get("200", 0) < 1500


@only("ebpf")
def test_totals_of_connections_that_closed_unseen(bench):
    (bench.sandbox.folder / "nginx.conf").write_text("""daemon off; pid nginx.pid; events {}
        http { access_log off; server { listen 8000; return 200 hello; } }""")
    bench.sandbox.start("nginx", "-p", ".", "-c", "nginx.conf", "-e", "stderr")
    bench.sandbox.wait_for_listener(8000)
    (bench.sandbox.folder / "caller.py").write_text(CONNECTIONS)
    with bench.map(*SMALL_RING) as topology:
        topology.watcher.process.send_signal(signal.SIGSTOP)
        received = json.loads(bench.sandbox.run("/usr/bin/python3", "caller.py", 20000))
        topology.watcher.process.send_signal(signal.SIGCONT)
    topology.edge(8000, caller="caller.py", callee="nginx", connections=20000, open_connections=0,
                  request_bytes=18 * 20000, response_bytes=received * 20000)
    assert topology.capture["lost_events"] > 0 and topology.capture["limits_hit"].keys() <= {"http_unpaired_requests"}
