"""What a watcher takes from a load that never stops.

Whole runs of a load differ by more than most watchers cost. So one load runs throughout, and a quarter of a second
with a watcher is held against the quarters on either side of it, which have none.
"""
import random
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sandbox import Sandbox, SandboxError

from .figures import Estimate, thousandths
from .runs import LOAD_CPU, Command, Cost, Setup, Watch, find, talkmap

WINDOW_SECONDS = 0.25
SETTLING_SECONDS = 0.1
LONGEST_SECONDS = 3600


def loopback_bytes(pid: int) -> int:
    return int(find(r"lo:\s*(\d+)", Path(f"/proc/{pid}/net/dev").read_text()))


@dataclass
class Rounds:
    """For each watcher and round, the share of its throughput that the load kept, and what the watcher saw."""

    setup: Setup
    shares: dict[str, list[float]]
    costs: dict[str, list[Cost]]

    def kept(self, name: str) -> Estimate:
        return Estimate(statistics.median, self.shares[name])

    def loss(self, name: str) -> Estimate:
        """Of the loss under tcpdump, since both move with the host."""
        def share(ours: Sequence[float], theirs: Sequence[float]) -> float:
            return (1 - statistics.median(ours)) / (1 - statistics.median(theirs))

        return Estimate(share, self.shares[name], self.shares["tcpdump"])

    def note(self, name: str, figure: str = "Throughput kept") -> None:
        self.setup.table.note(figure, self.kept(name).show(thousandths))

    def check(self, name: str, *, least_kept: float = 0, most_loss: float = 0) -> None:
        """A watcher that had given up on the calls would look cheap, so that is checked too."""
        table, costs = self.setup.table, self.costs[name]
        if least_kept:
            table.at_least("Throughput kept", self.kept(name), least_kept, thousandths)
        else:
            self.note(name)
        if most_loss:
            table.at_most("The loss, of tcpdump's", self.loss(name), most_loss)
        if name == "talkmap" and "other" in self.shares:
            self.note("other", f"Kept under {self.setup.other}")
        if name == "talkmap" and "tcpdump" in self.shares:
            self.note("tcpdump", "Kept under tcpdump")
        if any(cost.calls for cost in costs):
            whole = sum(bool(cost.calls) and not cost.lost for cost in costs)
            table.check("Rounds with calls, and nothing lost", f"{whole} of {len(costs)}", "all", whole == len(costs))


def alternate(setup: Setup, sandbox: Sandbox, load: Command, *flags: str,
              progress: Callable[[int], int] = loopback_bytes, **others: Watch) -> Rounds:
    """Measures `talkmap map` with these flags, under the name "talkmap", and the others."""
    def rate() -> float:
        time.sleep(SETTLING_SECONDS)
        began, before = time.monotonic(), progress(running.pid)
        time.sleep(WINDOW_SECONDS)
        if running.poll() is not None:
            raise SandboxError(f"the load ended early, with {running.returncode}")
        return (progress(running.pid) - before) / (time.monotonic() - began)

    watches = {"talkmap": talkmap(setup.talkmap, *flags)} | others
    if setup.other:
        watches["other"] = talkmap(setup.other, *flags)
    rounds = Rounds(setup, {name: [] for name in watches}, {name: [] for name in watches})
    running = sandbox.start(*load(LONGEST_SECONDS), cpus=LOAD_CPU)
    time.sleep(1)
    after = rate()
    for _ in range(setup.rounds):
        for name in random.sample(list(watches), len(watches)):
            stop = watches[name](sandbox)
            before, watched = after, rate()
            rounds.costs[name].append(stop())
            after = rate()
            rounds.shares[name].append(2 * watched / (before + after))
    running.kill()
    running.wait()
    return rounds
