"""The time that the shim adds to a call with a 32-frame stack."""

from collections.abc import Iterator
from statistics import median

from support import debian_program

from . import Row, differences, interleaved, ratios
from ._events import events


def measure(scale: float) -> Iterator[Row]:
    calls = int(300_000 * scale)
    heaptrack = [debian_program("heaptrack"), "--raw"]
    bare, traced, buffered, unwound, heap, tracked, shuffled, traced_shuffled = interleaved(
        5,
        lambda: events("gpu", calls)["cpu_us"],
        lambda: events("gpu", calls, traced=True)["cpu_us"],
        lambda: events("gpu", calls, traced=True, env={"MEMTRACE_IO": "write"})["cpu_us"],
        lambda: events("backtrace", calls // 10)["cpu_us"],
        lambda: events("malloc", calls)["cpu_us"],
        lambda: events("malloc", calls, under=heaptrack)["cpu_us"],
        lambda: events("shuffled", calls)["cpu_us"],
        lambda: events("shuffled", calls, traced=True)["cpu_us"],
    )
    backtrace, peer = differences(unwound, bare), differences(tracked, heap)
    for work, with_shim, without, target in [
        ("An event with a 32-frame stack, 1000 distinct paths", traced, bare, 0.08),
        ("The same with `MEMTRACE_IO=write`", buffered, bare, 0.08),
        ("The same with the paths in random order", traced_shuffled, shuffled, None),
    ]:
        event = [added / 2 for added in differences(with_shim, without)]
        measured = f"{median(event):.2f} µs; {median(backtrace):.1f} µs"
        yield Row(work, ratios(event, backtrace), "× `backtrace()`", target, measured=measured)
    pair = differences(traced, bare)
    yield Row(
        "An allocation and its free",
        ratios(pair, peer),
        "× `heaptrack --raw`",
        at_most=1,
        measured=f"{median(pair):.2f} µs; {median(peer):.2f} µs",
    )
