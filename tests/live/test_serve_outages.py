"""The daemon's own outages show: a stall and a full disk."""
import contextlib
import signal
import time
from pathlib import Path

import pytest

from sandbox import wait_until

from .daemon import Daemon
from .harness import only


@contextlib.contextmanager
def stalled(daemon):
    daemon.watcher.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.watcher.process.send_signal(signal.SIGCONT)


def series(daemon, start):
    """From the second `start` until now."""
    end = int(time.time()) + 1
    query = f"from={start * 1000}&to={end * 1000}"
    wait_until("capture to catch up", lambda: daemon.api(f"/topology?{query}")["window"]["seconds"] == end - start)
    [edge] = daemon.api(f"/topology?{query}")["edges"]
    return daemon.api(f"/edges/{edge['id']}/series?{query}&step=1s")


def test_calls_in_a_stall_count_in_their_own_second(bench):
    bench.server(8000)
    daemon, client = Daemon(bench), bench.client(8000)
    start, bursts = int(time.time()), []
    with stalled(daemon):
        for _ in range(2):
            time.sleep(1.05 - time.time() % 1)
            first = int(time.time())
            client.call(times=10)
            bursts.append(slice(first - start, int(time.time()) + 1 - start))
    points = series(daemon, start)["points"]
    assert [sum(point["calls"] for point in points[burst]) for burst in bursts] == [10, 10]
    assert all(point["watched_seconds"] == 1 for point in points[1:])


def test_a_stall_that_fills_the_buffer_is_not_watched(bench):
    bench.server(8000)
    daemon, client = Daemon(bench, "--buffer-size", "256K"), bench.client(8000)
    start = int(time.time())
    with stalled(daemon):
        client.call(headers={"X-Filler": "x" * 8000}, times=1500)
        full = time.time()
        time.sleep(2.05 - time.time() % 1)
        client.call(times=10)
    answer = series(daemon, start)
    assert daemon.metric("talkmap_lost_events_total") > 0
    assert not answer["points"][int(full) + 1 - start]["watched"]
    assert answer["window"]["watched_seconds"] < answer["window"]["seconds"] - 1
    assert answer["points"][-1]["watched"]


class SmallDisk:
    """The data folder, on a tmpfs in a mount namespace that outlives each daemon."""

    def __init__(self, bench):
        self.bench, data = bench, bench.sandbox.folder / "data"
        data.mkdir()
        script = 'mount -t tmpfs -o size=2m,mode=700 tmpfs "$0" && echo mounted && exec cat'
        self.holder = bench.sandbox.start("unshare", "--mount", "sh", "-c", script, data)
        assert self.holder.stdout.readline() == "mounted\n"
        self.folder = Path(f"/proc/{self.holder.pid}/root{data}")

    def fill(self):
        with pytest.raises(OSError, match="No space"), (self.folder / "filler").open("ab") as filler:
            filler.write(bytes(3 << 20))

    def free(self):
        (self.folder / "filler").unlink()

    def daemon(self, *flags):
        daemon = Daemon(self.bench, *flags, wrapper=["nsenter", f"--mount=/proc/{self.holder.pid}/ns/mnt"])
        daemon.token_folder = self.folder
        return daemon


def health(daemon):
    return daemon.request("GET", "/healthz", role=None)


@only("ebpf")
def test_a_restart_on_a_full_disk(bench):
    bench.server(8000)
    disk, client = SmallDisk(bench), bench.client(8000)
    daemon = disk.daemon()
    task = daemon.start_task()
    client.call(times=3)
    daemon.topology().edge(8000, calls=3)
    daemon.stop()
    disk.fill()
    daemon.start()
    start = int(time.time()) + 1
    client.call(times=4)
    wait_until("the calls to be counted", lambda: daemon.metric("traces_service_graph_request_total") == 4)
    assert health(daemon)[0] == 503 and "No space" in health(daemon)[1]
    assert daemon.metric("talkmap_store_healthy") == 0
    daemon.topology().edge(8000, calls=3)
    assert daemon.task(task)["state"] == "running"
    second = f"/topology?from={start * 1000}&to={start * 1000 + 1000}"
    assert daemon.api(second)["window"]["watched_seconds"] == 0

    disk.free()
    wait_until("the disk to recover", lambda: health(daemon)[0] == 200)
    daemon.topology().edge(8000, calls=7)
    daemon.task_topology(task).edge(8000, calls=7)
    assert daemon.api(second)["window"]["watched_seconds"] == 1


@only("ebpf")
def test_a_first_start_on_a_full_disk(bench):
    bench.server(8000)
    disk = SmallDisk(bench)
    disk.fill()
    daemon = disk.daemon("--public-metrics")
    bench.client(8000).call(times=4)
    assert health(daemon)[0] == 503 and "full" in health(daemon)[1]
    assert "talkmap_store_healthy 0" in daemon.request("GET", "/metrics", role=None)[1]
    disk.free()
    wait_until("room for all", lambda: health(daemon)[0] == 200 and (disk.folder / "operator.token").exists())
    daemon.topology().edge(8000, calls=4)
