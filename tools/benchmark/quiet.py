"""What talkmap costs where there is no call to count."""
import json
import time
from collections.abc import Callable

from sandbox import Sandbox, Watcher

from .figures import Spread, percent, seconds
from .rounds import LOAD_CPU, WATCHER_CPU, Daemon, Setup, Work, compare, cpu_seconds, find, nothing, talkmap
from .web import start_nginx

FILE_READS = 2_000_000
IDLE_SECONDS = 4


def bulk(setup: Setup, sandbox: Sandbox) -> None:
    def load() -> Work:
        report = sandbox.run("iperf3", "-c", "127.0.0.1", "-t", setup.seconds, "--json", cpus=LOAD_CPU)
        received = json.loads(report)["end"]["sum_received"]
        return Work(received["bytes"], received["seconds"])

    sandbox.start("iperf3", "-s", "--logfile", "/dev/null", cpus=LOAD_CPU)
    sandbox.wait_for_listener(5201)
    results = compare(setup, sandbox, load, nothing=nothing, talkmap=talkmap(setup))
    setup.table.section("Bulk traffic in no known protocol")
    setup.table.at_least("Throughput kept", results["talkmap"].rate / results["nothing"].rate, 0.95)


def file_reads(setup: Setup, sandbox: Sandbox) -> None:
    def load() -> Work:
        text = sandbox.run("sh", "-c", "LC_ALL=C dd if=data of=/dev/null bs=16 2>&1", cpus=LOAD_CPU)
        return Work(FILE_READS, float(find(r"copied, ([\d.]+) s", text)))

    (sandbox.folder / "data").write_bytes(bytes(16 * FILE_READS))
    results = compare(setup, sandbox, load, nothing=nothing, talkmap=talkmap(setup))
    setup.table.section("Small file reads in a process with no socket")
    setup.table.at_least("Throughput kept", results["talkmap"].rate / results["nothing"].rate, 0.90)


def idle(setup: Setup, sandbox: Sandbox) -> None:
    start_nginx(sandbox)
    for title, start in (("Idle", lambda: sandbox.watch(setup.talkmap, "map", capture="ebpf", cpus=WATCHER_CPU)),
                         ("Idle under `serve`", lambda: Daemon(setup, sandbox).watcher)):
        measure_idle(setup, title, start)


def measure_idle(setup: Setup, title: str, start: Callable[[], Watcher]) -> None:
    starts, shares = [], []
    for _ in range(min(setup.rounds, 3)):
        began = time.monotonic()
        watcher = start()
        starts.append(time.monotonic() - began)
        time.sleep(1.2)
        before = cpu_seconds(watcher.process.pid)
        time.sleep(IDLE_SECONDS)
        shares.append((cpu_seconds(watcher.process.pid) - before) / IDLE_SECONDS)
        watcher.stop()
    setup.table.section(title)
    setup.table.at_most("CPU, of one core", Spread(shares), 0.001, percent)
    setup.table.at_most("From the start to capturing", Spread(starts), 0.5, seconds)
