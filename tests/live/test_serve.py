"""The daemon's history, its own rules, and how it meets a restart, a full disk and slow clients."""
import contextlib
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from sandbox import wait_until

from .daemon import Daemon
from .harness import only

UNIT = Path(__file__).resolve().parents[2] / "tools/systemd/talkmap.service"


def write_rules(bench, text):
    path = bench.sandbox.folder / "rules.yaml"
    path.write_text(text)
    return path


def uris(daemon):
    daemon.topology()
    return sorted(sample["uri"] for sample in daemon.samples())


@pytest.mark.smoke
def test_history_is_exact_over_several_seconds_and_a_restart(bench):
    bench.server(8000, "orders.py")
    daemon = Daemon(bench)
    client = bench.client(8000)
    client.call("/orders/{n}?delay=100", times=12)
    client.call("/orders/{n}?status=503", times=5)
    wanted = {"caller": "client.py", "callee": "orders.py", "connections": 1}
    topology = daemon.topology()
    topology.edge(8000, calls=17, errors=5, open_connections=1, **wanted, **client.totals)
    topology.assert_exact()
    assert daemon.api("/topology")["window"]["start"] == daemon.api("/history")["window"]["start"]
    assert daemon.metric("traces_service_graph_request_total") == 17
    assert daemon.samples() == []
    assert not any(daemon.token(role) in daemon.log() for role in ("metrics", "viewer", "operator"))

    client.call(times=3)
    daemon.stop()
    daemon.start()
    daemon.topology().edge(8000, calls=20, errors=5, **wanted, **client.totals)


def test_processes_with_an_idle_connection_have_cpu_and_memory(bench):
    bench.server(8000, "orders.py")
    daemon = Daemon(bench)
    bench.client(8000).call()

    def measured():
        return {node["name"] for node in daemon.api("/topology?from=-1s")["nodes"]
                if node["cpu_percent"] is not None and node["resident_bytes"] > 2**20}

    wait_until("usage", lambda: measured() == {"client.py", "orders.py"})


@only("ebpf")
def test_kill_keeps_the_history_and_the_task(bench):
    bench.server(8000)
    daemon = Daemon(bench)
    client = bench.client(8000)
    task = daemon.start_task({})
    client.call("/before")
    time.sleep(5)  # what may be lost
    daemon.kill()
    daemon.start()
    client.call("/after")
    assert daemon.task(task) == task
    daemon.stop_task(task)
    daemon.task_topology(task).edge(8000, calls=2)
    assert daemon.task_uris(task) == ["/after", "/before"]
    daemon.topology().edge(8000, calls=2)


def test_hang_up_reloads_rules_and_a_bad_file_keeps_the_old(bench):
    bench.server(8000)
    daemon = Daemon(bench, "--rules", write_rules(bench, "samplings: [{uri_pattern: ^/old}]"))
    client = bench.client(8000)
    task = daemon.start_task({"uri_pattern": "^/task"})

    def call_both(number):
        client.call(f"/old/{number}")
        client.call(f"/new/{number}")

    call_both(1)
    write_rules(bench, "samplings: [{uri_patern: ^/new}]")
    daemon.reload("keeping the old rules")
    assert re.search(r"rules.yaml:1: .*uri_patern", daemon.log())
    call_both(2)
    write_rules(bench, "{samplings: [{uri_pattern: ^/new}], redact: [badge]}")
    daemon.reload("reloaded")
    call_both(3)
    client.call("/task?badge=7")
    assert uris(daemon) == ["/new/3", "/old/1", "/old/2", "/task?badge=REDACTED"]
    assert daemon.task_uris(task) == ["/task?badge=REDACTED"]
    assert daemon.metric("talkmap_rules_reload_failures_total") == 1


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_its_own_api_is_never_sampled(bench, host):
    elsewhere = bench.sandbox.add_namespace()
    rules = write_rules(bench, "samplings: [{name: all}]")
    daemon = Daemon(bench, "--rules", rules, "--no-redact", inside=bench.sandbox.namespace, host=host)
    bench.server(8000, "proxy.py")
    bench.server(daemon.port, "namesake.py", namespace=elsewhere)
    assert bench.client(daemon.port).call("/healthz") == 200
    proxy = bench.client(8000)
    proxy.call(f"/healthz?via={daemon.port}", headers={"Authorization": f"Bearer {daemon.token()}"})
    proxy.call("/other")
    bench.client(daemon.port, namespace=elsewhere).call("/namesake")
    assert uris(daemon) == ["/namesake", "/other"]
    assert [edge["calls"] for edge in daemon.topology().edges if edge["caller"] == "proxy.py"] == [1]


@only("ebpf")
def test_a_second_daemon_is_refused(bench):
    daemon = Daemon(bench)
    second = bench.watch(*daemon.arguments, wait=False)
    assert second.process.wait(30) == 1
    assert str(daemon.data) in second.log.read_text() and not second.has_captured()
    daemon.reload("nothing to reload")
    assert daemon.request("GET", "/healthz")[0] == 200


@only("ebpf")
def test_a_full_disk_shows_and_capture_goes_on(bench):
    bench.server(8000)
    data = bench.sandbox.folder / "data"
    data.mkdir()
    mount = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=2m,mode=700 tmpfs "$0" && exec "$@"', data]
    daemon = Daemon(bench, wrapper=mount)
    daemon.token_folder = Path(f"/proc/{daemon.watcher.process.pid}/root{data}")
    filler = daemon.token_folder / "filler"
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(3 << 20))
    client = bench.client(8000)
    daemon.start_task({})
    client.call("/{n}?size=4000", times=50)
    wait_until("the disk to fail", lambda: daemon.request("GET", "/healthz")[0] == 503)
    assert "full" in daemon.request("GET", "/healthz")[1]
    assert daemon.metric("talkmap_store_healthy") == 0 < daemon.metric("talkmap_store_write_errors_total")
    client.call(times=5)
    wait_until("the calls to be counted", lambda: daemon.metric("traces_service_graph_request_total") == 55)

    filler.unlink()
    wait_until("the disk to recover", lambda: daemon.request("GET", "/healthz")[0] == 200)
    daemon.topology().edge(8000, calls=55, **client.totals)


@only("ebpf")
def test_slow_clients_stall_nothing(bench):
    bench.server(8000)
    daemon = Daemon(bench)
    client = bench.client(8000)
    task = daemon.start_task({"setting": {"max_response_size": 200000}})
    client.call("/{n}?size=200000", times=15)
    daemon.stop_task(task)
    with contextlib.ExitStack() as stack:
        for _ in range(4):
            reader, writer = stack.enter_context(daemon.connect()), stack.enter_context(daemon.connect())
            reader.sendall(f"GET /api/v1/samples HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {daemon.token()}\r\n\r\n"
                           .encode() * 8)
            writer.sendall(b"GET /api/v1/topo")
        client.call(times=100)
        topology = daemon.topology()
        topology.edge(8000, calls=115, **client.totals)
        topology.assert_exact()
        wait_until("a slow client to be cut off", lambda: daemon.metric("talkmap_api_limits_hit_total"), 60)
        daemon.stop()


@only("ebpf")
def test_the_capabilities_of_the_unit_are_enough(bench):
    names = re.search(r"^AmbientCapabilities=(.*)$", UNIT.read_text(), re.M)[1].lower().replace("cap_", "+").split()
    capabilities = ",".join(["-all", *names])
    folder = bench.sandbox.folder
    bench.binary = Path(shutil.copy(bench.binary, folder / "talkmap"))
    (folder / "data").mkdir(mode=0o700)
    os.chown(folder / "data", 65534, 65534)
    bench.server(8000, "orders.py")
    daemon = Daemon(bench, wrapper=[
        "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs", f"--inh-caps={capabilities}",
        f"--ambient-caps={capabilities}", f"--bounding-set={capabilities}"])
    client = bench.client(8000)
    task = daemon.start_task({"uri_pattern": "^/orders"}, service="orders.py")
    client.call("/orders/1")
    topology = daemon.topology()
    topology.edge(8000, caller="client.py", callee="orders.py", calls=1, **client.totals)
    assert topology.capture["unseen"] == []
    assert daemon.task_uris(task) == ["/orders/1"]
