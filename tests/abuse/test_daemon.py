"""The daemon with its limits reached at once: it stays small, and its quick routes stay quick."""
import shutil
import sys
import threading
import time
from pathlib import Path

import pytest
from live.daemon import Daemon
from live.harness import Bench

from sandbox import Sandbox, obstacle

from .measures import CEILING, MB
from .test_swarms import memory, need_files

pytestmark = pytest.mark.alone
RING_BYTES = 3 * (8 << 20)  # with up to 8 CPUs. They are mapped twice, so the resident size counts them twice.
WHOLE_BODIES = {"when_5xx": True, "setting": {"require_response": True, "max_response_size": 1 << 20}}


@pytest.fixture(params=["ebpf", "pcap"])
def bench(binary, request):
    if obstacle():
        pytest.skip(obstacle())
    need_files(19_000)
    with Sandbox() as sandbox:
        shutil.copy(Path(__file__).with_name("crowd.py"), sandbox.folder)
        yield Bench(sandbox, binary, request.param)


class Prober(threading.Thread):
    """Asks the quick routes again and again, and keeps the longest wait."""

    def __init__(self, daemon):
        super().__init__()
        self.asked, self.done, self.longest = daemon, threading.Event(), 0.0

    def run(self):
        while not self.done.wait(0.2):
            for path in ("/healthz", "/metrics"):
                began = time.monotonic()
                self.asked.request("GET", path)
                self.longest = max(self.longest, time.monotonic() - began)


def test_every_limit_at_once(bench):
    sandbox = bench.sandbox
    watched, outside = sandbox.add_cgroup("watched"), sandbox.add_cgroup("outside")

    def crowd(*arguments, cgroup=watched):
        return sandbox.start(sys.executable, "crowd.py", *arguments, cgroup=cgroup)

    assert crowd("serve").stdout.readline() == "listening\n"
    daemon = Daemon(bench, cgroups=[watched] if bench.capture == "ebpf" else [])
    prober = Prober(daemon)
    prober.start()
    try:
        tasks = [daemon.start_task(WHOLE_BODIES) for _ in range(16)]
        assert crowd("variety", 5000, cgroup=outside).wait() == 0
        holders = []
        if bench.capture == "ebpf":  # what a full ring loses would not fill the parsers
            assert crowd("heads", 1500, 2).stdout.readline() == "holding\n"
        else:
            holders.append(crowd("heads", 1500))
        holders += [crowd("hold", 9400) for _ in range(7)]
        assert {holder.stdout.readline() for holder in holders} == {"holding\n"}
        readers = [daemon.connect() for _ in range(32)]
        for reader, task in zip(readers, tasks + [None] * 16):
            path = f"tasks/{task['id']}/topology" if task else "topology"
            reader.sendall(f"GET /api/v1/{path} HTTP/1.1\r\nAuthorization: Bearer {daemon.token()}\r\n\r\n".encode())
        assert crowd("large", 40, cgroup=outside).wait() == 0
        assert all(reader.recv(1) for reader in readers)
        for reader in readers:
            reader.close()
        limits = daemon.topology().capture["limits_hit"]
    finally:
        prober.done.set()
        prober.join()
    peak = memory(daemon.watcher, "VmHWM") - (RING_BYTES if bench.capture == "ebpf" else 0)
    print(f"\npeak {peak / MB:.0f} MB, slowest answer {prober.longest:.2f} s, {limits}")
    assert "parser_memory" in limits and daemon.metric("talkmap_api_limits_hit_total")
    assert peak < CEILING
    assert prober.longest < 1
