"""Whole runs of a load under each watcher, which show what it counts and uses.

The load has one core and the watcher the other.
"""
import contextlib
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Protocol

from sandbox import Argument, Sandbox, SandboxError, wait_until

from .figures import Spread, Table

Command = Callable[[int], Sequence[Argument]]  # a load, for about so many seconds
STEADY = 0.03
LOAD_CPU, WATCHER_CPU = ([cpu] for cpu in (sorted(os.sched_getaffinity(0)) * 2)[:2])


@dataclass
class Setup:
    talkmap: Path
    other: Path | None  # a build to compare with
    rounds: int
    runs: int
    seconds: int
    table: Table


@dataclass
class Work:
    """What a load did. Up to `unsure` more calls were under way when it stopped counting."""

    done: float
    seconds: float
    failed: int = 0
    unsure: int = 0

    @property
    def rate(self) -> float:
        return self.done / self.seconds


@dataclass
class Load:
    """Calling it runs it once, for about `seconds`."""

    sandbox: Sandbox
    seconds: int
    command: Command
    read: Callable[[str], Work]

    def __call__(self) -> Work:
        return self.read(self.sandbox.run(*self.command(self.seconds), cpus=LOAD_CPU))


@dataclass
class Cost:
    cpu_seconds: float = 0
    private_bytes: int = 0
    kernel_bytes: int = 0
    calls: int | None = None
    lost: int = 0


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def measure(pid: int, cpu_before: float) -> Cost:
    private = re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    maps = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):  # a client's connection may have closed
            maps += re.findall(r"(?s)map_type.*memlock:\s+(\d+)", path.read_text())
    return Cost(cpu_seconds(pid) - cpu_before, int(private[0]) * 1024, sum(map(int, maps)))


class Watch(Protocol):
    def __call__(self, sandbox: Sandbox) -> Callable[[], Cost]:
        """Starts watching, and returns what stops it."""


def nothing(sandbox: Sandbox) -> Callable[[], Cost]:
    return Cost


def peer(*command: Argument) -> Watch:
    """Another sniffer, inside the sandbox's namespace, so that it sees no other traffic."""
    def start(sandbox: Sandbox) -> Callable[[], Cost]:
        process = sandbox.start("sh", "-c", 'exec "$@" 2>/dev/null', "sh", *command, cpus=WATCHER_CPU)
        sockets = Path(f"/proc/{process.pid}/net/packet")
        wait_until(f"{command[0]} to start", lambda: len(sockets.read_text().splitlines()) > 1)
        time.sleep(0.2)
        before = cpu_seconds(process.pid)

        def stop() -> Cost:
            cost = measure(process.pid, before)
            process.send_signal(signal.SIGINT)
            process.wait(30)
            return cost

        return stop

    return start


TCPDUMP = peer("tcpdump", "-i", "lo", "-Z", "root", "-w", "/dev/null")
HTTPRY = peer("httpry", "-i", "lo", "-q", "-o", "/dev/null", "tcp")


def read_map(output: str, log: str, cost: Cost) -> None:
    topology = json.loads(output)
    cost.calls = sum(edge["calls"] for edge in topology["edges"])
    cost.lost = topology["capture"]["lost_events"] + topology["capture"]["gaps"]


def read_tail(output: str, log: str, cost: Cost) -> None:
    """Its calls are those that the rule chose: the samples, and those that the rate limit skipped."""
    cost.calls = len(output.splitlines()) + sum(map(int, re.findall(r"samples_per_second: (\d+)", log)))
    cost.lost = sum(map(int, re.findall(r"(?:events lost|gaps in streams): (\d+)", log)))


def talkmap(binary: Path, *flags: Argument, command: str = "map", capture: str = "ebpf") -> Watch:
    form, read = {"map": ("json", read_map), "tail": ("jsonl", read_tail)}[command]

    def start(sandbox: Sandbox) -> Callable[[], Cost]:
        watcher = sandbox.watch(binary, command, "--format", form, *flags, capture=capture, cpus=WATCHER_CPU)
        before = cpu_seconds(watcher.process.pid)

        def stop() -> Cost:
            time.sleep(0.12)  # for it to read the last events
            cost = measure(watcher.process.pid, before)
            read(watcher.stop(), watcher.log.read_text(), cost)
            return cost

        return stop

    return start


class Daemon:
    """`talkmap serve` on a free port of loopback, with a data folder of its own."""

    def __init__(self, setup: Setup, sandbox: Sandbox, *flags: Argument, data: str = "") -> None:
        folder = sandbox.folder / (data or f"data-{time.monotonic_ns()}")
        self.watcher = sandbox.watch(setup.talkmap, "serve", "--listen", "127.0.0.1:0", "--data", folder, *flags,
                                     capture="ebpf", cpus=WATCHER_CPU)
        self.port = int(find(r"listening on \S+:(\d+)", self.watcher.log.read_text()))
        self.token = (folder / "operator.token").read_text().strip()

    def ask(self, path: str, posted: object = None) -> str:
        with contextlib.closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("POST" if posted else "GET", path, json.dumps(posted) if posted else None,
                               {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"})
            response = connection.getresponse()
            if response.status >= 300:
                raise SandboxError(f"{path}: {response.status} {response.read().decode()}")
            return response.read().decode()


def serve(setup: Setup) -> Watch:
    def start(sandbox: Sandbox) -> Callable[[], Cost]:
        daemon = Daemon(setup, sandbox)
        before = cpu_seconds(daemon.watcher.process.pid)

        def stop() -> Cost:
            time.sleep(1.15 - time.time() % 1)  # for the last second to be whole and stored
            cost = measure(daemon.watcher.process.pid, before)
            read_map(daemon.ask("/api/v1/topology"), "", cost)
            daemon.watcher.stop()
            return cost

        return stop

    return start


@dataclass
class Results:
    """One watcher's runs: those that give its figures, and all that were run."""

    runs: list[tuple[Work, Cost]]
    every_run: list[tuple[Work, Cost]]

    def each(self, figure: Callable[[Work, Cost], float]) -> Spread:
        return Spread(figure(work, cost) for work, cost in self.runs)

    @property
    def rate(self) -> Spread:
        return self.each(lambda work, _: work.rate)

    @property
    def cpu_per_call(self) -> Spread:
        return self.each(lambda work, cost: cost.cpu_seconds / work.done)

    def check_counts(self, table: Table, expected: Callable[[Work], float] = lambda work: work.done) -> None:
        exact = sum(not cost.lost and cost.calls is not None and 0 <= cost.calls - expected(work) <= work.unsure
                    for work, cost in self.every_run)
        table.check("Runs with every call counted and nothing lost", f"{exact} of {len(self.every_run)}", "all",
                    exact == len(self.every_run))


Trial = tuple[Watch, Callable[[], Work]]


def interleave(setup: Setup, sandbox: Sandbox, trials: Mapping[str, Trial]) -> dict[str, Results]:
    """A round runs the first trial, the others in an order that turns, and the first again.

    Where the first trial's two rates differ, something else had the machine. Such a round is made up for, with at most
    as many rounds again, and the steadiest count. The choice never looks at the other trials.
    """
    def run(name: str) -> tuple[Work, Cost]:
        watch, load = trials[name]
        stop = watch(sandbox)
        work = load()
        return work, stop()

    first, *others = trials
    rounds: list[tuple[float, dict[str, tuple[Work, Cost]]]] = []
    after = run(first)
    while sum(drift <= STEADY for drift, _ in rounds) < setup.runs and len(rounds) < 2 * setup.runs:
        turn = len(rounds) % len(others)
        outcomes = {first: after} | {name: run(name) for name in others[turn:] + others[:turn]}
        after = run(first)
        rounds.append((abs(after[0].rate / outcomes[first][0].rate - 1), outcomes))
    steadiest = sorted(rounds, key=lambda pair: pair[0])[:setup.runs]
    return {name: Results([outcomes[name] for _, outcomes in steadiest], [outcomes[name] for _, outcomes in rounds])
            for name in trials}


def compare(setup: Setup, sandbox: Sandbox, load: Callable[[], Work], **watches: Watch) -> dict[str, Results]:
    return interleave(setup, sandbox, {name: (watch, load) for name, watch in watches.items()})


def find(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    if not found:
        raise SandboxError(f"no {pattern!r} in:\n{text}")
    return found[1]


def timed(*command: Argument) -> tuple[float, int, str]:
    """Runs a program that needs no sandbox. Returns its time, its peak memory and its output."""
    began = time.monotonic()
    result = subprocess.run(["/usr/bin/time", "--format=%M", *map(str, command)], capture_output=True, text=True,
                            preexec_fn=lambda: os.sched_setaffinity(0, WATCHER_CPU))
    if result.returncode:
        raise SandboxError(f"{command[0]}: {result.stderr}")
    return time.monotonic() - began, int(result.stderr.split()[-1]) * 1024, result.stdout
