"""Whether threads get in each other's way."""

from collections.abc import Iterator
from statistics import median
from typing import Optional

from . import Row, interleaved, ratios
from ._events import SMALL_BUDGET, events

# A virtual core's speed changes from one second to the next, so rounds are many and short.
ROUNDS = 21


def scaling(work: str, calls: int, env: dict[str, str], at_least: Optional[float]) -> Row:
    def rate(threads: int) -> float:
        return 2 / events("gpu", calls, threads, traced=True, env=env)["wall_us"]

    one, two = interleaved(ROUNDS, lambda: rate(1), lambda: rate(2))
    measured = f"{median(two):.1f} and {median(one):.1f} million events a second"
    return Row(work, ratios(two, one), "× one", at_least=at_least, measured=measured)


def measure(scale: float) -> Iterator[Row]:
    yield scaling("Two threads recording", int(300_000 * scale), {}, 1.8)
    yield scaling("The same in a log at its budget", int(1_500_000 * scale), SMALL_BUDGET, None)
