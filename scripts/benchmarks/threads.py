"""Whether threads get in each other's way."""

from collections.abc import Iterator
from statistics import median

from . import Row, interleaved, ratios
from ._events import events


def measure(scale: float) -> Iterator[Row]:
    calls = int(500_000 * scale)

    def rate(threads: int) -> float:
        return 2 * threads / events("gpu", calls, threads, traced=True)["wall_us"]

    one, two = interleaved(5, lambda: rate(1), lambda: rate(2))
    measured = f"{median(two):.1f} and {median(one):.1f} million events a second"
    yield Row("Two threads recording", ratios(two, one), "× one", at_least=1.8, measured=measured)
