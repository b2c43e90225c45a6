"""The shim's stalls and memory while it folds."""

from collections.abc import Iterator

from . import Row
from ._events import events

# The smallest budget with the chunks and slices of the default one.
BUDGET = {"MEMTRACE_MAX_SIZE": "64M"}
# An allocation and its free take about 165 bytes.
CALLS_FOR_20_BUDGETS = 8_200_000


def measure(scale: float) -> Iterator[Row]:
    timed = events("timed", int(CALLS_FOR_20_BUDGETS * scale), traced=True, env=BUDGET)
    yield Row(
        f"The longest hook, in a run {20 * scale:g} times its budget",
        [timed["longest_ms"]],
        "ms of CPU",
        at_most=5,
    )
    calls = int(50_000_000 * scale)
    bare, traced = events("gpu", 10_000), events("gpu", calls, traced=True, env=BUDGET)
    early, late = (traced[when] - bare["mib"] for when in ("mib_at_a_tenth", "mib"))
    event = (traced["cpu_us"] - bare["cpu_us"]) / 2
    yield Row(
        f"The shim's memory after {2 * calls / 1e6:g} million events",
        [late],
        "MiB",
        at_most=64,
        measured=f"{early:.1f} MiB after a tenth of them; {event:.2f} µs an event, with folding",
    )
