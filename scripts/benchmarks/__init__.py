"""What the benchmarks share.

Each module here has `measure(scale: float) -> Iterable[Row]`, where `scale` shrinks the work. It
runs its programs through the test harness, `support`, whose folders are removed afterwards.
"""

import resource
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

PROGRAMS = Path(__file__).parent / "programs"


@dataclass
class Row:
    work: str
    # One result for each round.
    results: Sequence[float]
    unit: str
    at_most: Optional[float] = None
    at_least: Optional[float] = None
    measured: str = ""

    @property
    def met(self) -> bool:
        result = statistics.median(self.results)
        below = self.at_most is None or result <= self.at_most
        return below and (self.at_least is None or result >= self.at_least)

    def __str__(self) -> str:
        result = f"{statistics.median(self.results):.3g} {self.unit}"
        if len(self.results) > 1:
            result += f" ({min(self.results):.3g} to {max(self.results):.3g})"
        bounds = [("≤", self.at_most), ("≥", self.at_least)]
        target = ", ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        met = ("yes" if self.met else "no") if target else ""
        return f"| {self.work} | {result} | {target} | {met} | {self.measured} |"


def interleaved(rounds: int, *contestants: Callable[[], float]) -> list[list[float]]:
    """Each contestant's results. They take turns, so that the machine's drift hits all alike."""
    turns = [[contestant() for contestant in contestants] for _ in range(rounds)]
    return [list(results) for results in zip(*turns)]


def cpu_seconds(work: Callable[[], object]) -> float:
    """User and system time of the processes that `work` runs and waits for."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def differences(these: Sequence[float], those: Sequence[float]) -> list[float]:
    return [this - that for this, that in zip(these, those)]


def ratios(these: Sequence[float], those: Sequence[float]) -> list[float]:
    return [this / that for this, that in zip(these, those)]


def require_whole(stderr: str) -> None:
    """A shim that has stopped recording costs nothing, and leaves a log that is quick to read."""
    if "memtrace: warning" in stderr:
        raise RuntimeError(f"the recording is not whole:\n{stderr}")
