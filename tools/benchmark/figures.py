"""Medians with their range or interval, and the table that holds them to their targets."""
import random
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

RESAMPLES = 2000


class Spread:
    """One figure from each run."""

    def __init__(self, values: Iterable[float]) -> None:
        self.values = list(values)
        self.median = statistics.median(self.values)

    def __truediv__(self, other: "Spread") -> "Spread":
        """Run by run, so that what slowed both at one time cancels."""
        return Spread(mine / theirs for mine, theirs in zip(self.values, other.values, strict=True))

    def show(self, form: Callable[[float], str]) -> str:
        if len(self.values) == 1:
            return form(self.median)
        return f"{form(self.median)} ({form(min(self.values))} to {form(max(self.values))})"


class Estimate(Spread):
    """A statistic of columns that have a value for each round. Its range is the 95% bootstrap interval."""

    def __init__(self, statistic: Callable[..., float], *columns: Sequence[float]) -> None:
        rounds = list(zip(*columns, strict=True))
        resampled = sorted(statistic(*zip(*random.choices(rounds, k=len(rounds)))) for _ in range(RESAMPLES))
        super().__init__(resampled[RESAMPLES // 40:-RESAMPLES // 40])
        self.median = statistic(*columns)


def ratio(value: float) -> str:
    return f"{value:.2f}"


def thousandths(value: float) -> str:
    return f"{value:.3f}"


def percent(value: float) -> str:
    return f"{value * 100:.{1 if value >= 0.01 else 3}f}%"


def megabytes(value: float) -> str:
    return f"{value / 1e6:.1f} MB"


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 0.1 else f"{value * 1e3:.0f} ms" if value >= 1e-3 else f"{value * 1e6:.2f} µs"


def count(value: float) -> str:
    return f"{value:,.0f}"


@dataclass
class Table:
    """Prints Markdown rows as they come."""

    misses: list[str] = field(default_factory=list)
    work: str = ""

    def begin(self) -> None:
        print("| Work | Figure | Median (interval or range) | Target | Met |", flush=True)
        print("| --- " * 5 + "|")

    def section(self, work: str) -> None:
        self.work = work

    def note(self, figure: str, value: str, target: str = "", met: str = "") -> None:
        print(f"| {self.work} | {figure} | {value} | {target} | {met} |", flush=True)
        self.work = ""

    def check(self, figure: str, value: str, target: str, met: bool) -> None:
        self.note(figure, value, target, "yes" if met else "**no**")
        if not met:
            self.misses.append(figure)

    def at_least(self, figure: str, spread: Spread, least: float, form: Callable[[float], str] = ratio) -> None:
        self.check(figure, spread.show(form), f"at least {form(least)}", spread.median >= least)

    def at_most(self, figure: str, spread: Spread, most: float, form: Callable[[float], str] = ratio) -> None:
        self.check(figure, spread.show(form), f"at most {form(most)}", spread.median <= most)
