"""What talkmap costs where there is no call to count."""
import time
from collections.abc import Callable
from pathlib import Path

from sandbox import Sandbox, Watcher

from .figures import Spread, megabytes, percent, seconds
from .rounds import alternate
from .runs import LOAD_CPU, WATCHER_CPU, Daemon, Setup, cpu_seconds, find, measure
from .web import start_nginx

IDLE_SECONDS = 4


def bulk(setup: Setup, sandbox: Sandbox) -> None:
    sandbox.start("iperf3", "-s", "--logfile", "/dev/null", cpus=LOAD_CPU)
    sandbox.wait_for_listener(5201)
    rounds = alternate(setup, sandbox, lambda length: ["iperf3", "-c", "127.0.0.1", "-t", length, "-i", 0])
    setup.table.section("Bulk traffic in no known protocol")
    rounds.check("talkmap", least_kept=0.95)


def file_reads(setup: Setup, sandbox: Sandbox) -> None:
    def reads(pid: int) -> int:
        return int(find(r"syscr: (\d+)", Path(f"/proc/{pid}/io").read_text()))

    rounds = alternate(setup, sandbox, lambda length: ["dd", "if=/dev/zero", "of=/dev/null", "bs=16",
                                                       f"count={length}0M"], progress=reads)
    setup.table.section("Small reads in a process with no socket")
    rounds.check("talkmap", least_kept=0.90)


def idle(setup: Setup, sandbox: Sandbox) -> None:
    start_nginx(sandbox)
    measure_idle(setup, "Idle", lambda: sandbox.watch(setup.talkmap, "map", capture="ebpf", cpus=WATCHER_CPU))
    measure_idle(setup, "Idle under `serve`", lambda: Daemon(setup, sandbox).watcher)


def measure_idle(setup: Setup, title: str, start: Callable[[], Watcher]) -> None:
    starts, costs = [], []
    for _ in range(min(setup.runs, 3)):
        began = time.monotonic()
        watcher = start()
        starts.append(time.monotonic() - began)
        time.sleep(1.2)
        before = cpu_seconds(watcher.process.pid)
        time.sleep(IDLE_SECONDS)
        costs.append(measure(watcher.process.pid, before))
        watcher.stop()
    setup.table.section(title)
    setup.table.at_most("CPU, of one core", Spread(cost.cpu_seconds / IDLE_SECONDS for cost in costs), 0.001, percent)
    setup.table.at_most("All its memory, ring and maps included",
                        Spread(cost.private_bytes + cost.kernel_bytes for cost in costs), 16e6, megabytes)
    setup.table.at_most("From the start to capturing", Spread(starts), 0.5, seconds)
