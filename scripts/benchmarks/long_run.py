"""The shim's stalls and memory while it folds."""

from collections.abc import Iterator

from . import Row
from ._events import SMALL_BUDGET, events

# An allocation and its free take about 165 bytes.
CALLS_FOR_20_BUDGETS = 8_200_000
# As in programs/events.c.
LEAK_EVERY = 32
ROUNDS = 3


def longest_hook(work: str, leaf: str, calls: int) -> Row:
    runs = [events(leaf, calls, traced=True, env=SMALL_BUDGET) for _ in range(ROUNDS)]
    longest = [run["longest_ms"] for run in runs]
    return Row(work, longest, "ms of CPU", at_most=5, measured=f"{runs[0]['mib']:.0f} MiB resident")


def measure(scale: float) -> Iterator[Row]:
    calls = int(CALLS_FOR_20_BUDGETS * scale)
    work = f"The longest hook, in a run {20 * scale:g} times its budget"
    yield longest_hook(work, "timed", calls)
    yield longest_hook(f"The same while {calls // LEAK_EVERY:,} blocks leak", "leaking", calls)
    calls = int(50_000_000 * scale)
    bare, traced = events("gpu", 10_000), events("gpu", calls, traced=True, env=SMALL_BUDGET)
    early, late = (traced[when] - bare["mib"] for when in ("mib_at_a_tenth", "mib"))
    event = (traced["cpu_us"] - bare["cpu_us"]) / 2
    yield Row(
        f"The shim's memory after {2 * calls / 1e6:g} million events",
        [late],
        "MiB",
        at_most=64,
        measured=f"{early:.1f} MiB after a tenth of them; {event:.2f} µs an event, with folding",
    )
