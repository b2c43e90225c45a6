"""The analyzer's speed, and how its time and memory grow with the log."""

import subprocess
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import support
from support import WORKLOADS, analyzer, debian_program, new_folder, trace, trace_torch

from . import PROGRAMS, Row, cpu_seconds, ratios, require_whole
from ._events import events_program

ROUNDS = 5
EVENTS = 20_000_000
# A step has about 1000 events.
TRAINING_STEPS = 20_000
# Naming the columns spares DuckDB its sampling pass and the other fields: this is its best case.
GROUP_BY = """
import duckdb, sys
source = f"read_ndjson('{sys.argv[1]}', columns={{e: 'VARCHAR', size: 'UBIGINT'}})"
duckdb.sql(f"select e, count(*), sum(size) from {source} group by e").fetchall()
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    mib: float


def cost(*command: object) -> Cost:
    # A child's peak memory starts at its parent's, so a small parent has to do the measuring.
    timed = [debian_program("time"), "--format=%e %M", *command]
    run = partial(subprocess.run, list(map(str, timed)), check=True, capture_output=True)
    done = []
    cpu = cpu_seconds(lambda: done.append(run()))
    wall, kib = done[0].stderr.split()[-2:]
    return Cost(cpu, float(wall), int(kib) / 1024)


def costs(*commands: Sequence[object]) -> list[list[Cost]]:
    """Each command's costs. They take turns, so that the machine's drift hits all alike."""
    turns = [[cost(*command) for command in commands] for _ in range(ROUNDS)]
    return [list(results) for results in zip(*turns)]


def synthetic(*flags: str, **shape: float) -> Path:
    log = new_folder() / "run.ndjson"
    options = [f"--{name}={int(value)}" for name, value in shape.items()]
    subprocess.run(
        [analyzer().parent / "examples/synthetic_log", log, *flags, *options], check=True
    )
    return log


def cpu_row(work: str, these: list[Cost], those: list[Cost], unit: str, at_most: float) -> Row:
    ours, theirs = [each.cpu for each in these], [each.cpu for each in those]
    measured = f"{median(ours):.2f} s; {median(theirs):.2f} s"
    return Row(work, ratios(ours, theirs), unit, at_most, measured=measured)


def group_by(log: Path) -> list[object]:
    return [support.venv("duckdb==2.0.1"), "-c", GROUP_BY, log]


def duckdb_row(work: str, ours: list[Cost], theirs: list[Cost], at_most: float) -> Row:
    row = cpu_row(work, ours, theirs, "× one `GROUP BY` in DuckDB", at_most)
    row.measured += f"; {median(each.cpu / each.wall for each in ours):.1f} cores in use"
    return row


def recorded(work: str, log: Path) -> Row:
    ours, theirs = costs([analyzer(), log], group_by(log))
    log.unlink()
    return duckdb_row(work, ours, theirs, 0.7)


def by_recorded_events(scale: float) -> Iterator[Row]:
    """A generated log is more regular than a real one, and has fewer blocks for its events."""
    whole = {"MEMTRACE_MAX_SIZE": "8G"}
    steps, calls = int(TRAINING_STEPS * scale), int(EVENTS * scale / 2)
    program = PROGRAMS / "training_steps.py"
    training = trace_torch(program, f"--steps={steps}", env=whole, timeout=3600)
    require_whole(training.stderr)
    yield recorded(f"The same on a recorded PyTorch run of {steps:,} steps", training.log)
    churning = trace(events_program(), "gpu", calls, 1, env=whole)
    require_whole(churning.stderr)
    yield recorded(f"The same on {calls / 1e6:g} million allocations and their frees", churning.log)


def by_events(events: int) -> Iterator[Row]:
    long, short = synthetic(events=events), synthetic(events=events / 10)
    full, tenth, duckdb = costs([analyzer(), long], [analyzer(), short], group_by(long))
    long.unlink()

    yield cpu_row("Ten times the events: time", full, tenth, "×", 11)
    more, less = [each.mib for each in full], [each.mib for each in tenth]
    measured = f"{median(more):.0f} MiB; {median(less):.0f} MiB"
    yield Row("Ten times the events: memory", ratios(more, less), "×", 1.2, measured=measured)
    yield Row("The analyzer's memory for that", more, "MiB", 256)
    yield duckdb_row(f"The full report on {events / 1e6:g} million events", full, duckdb, 1)


def tenfold(work: str, *flags: str, **shape: float) -> Row:
    """Every measure of the shape grows, so that the part under test is the same share of both."""
    tenth = {name: count / 10 for name, count in shape.items()}
    large, small = synthetic(*flags, **shape), synthetic(*flags, **tenth)
    more, less = costs([analyzer(), large], [analyzer(), small])
    row = cpu_row(work, more, less, "×", 13)
    row.measured += f"; {median(each.mib for each in more):.0f} MiB"
    return row


def memory_of_stacks(count: int) -> Row:
    """Each stack has 39 frames and allocates. All but its outermost frame are its own."""
    many, few = (synthetic(stacks=stacks, events=count * 6.5) for stacks in (count, 200))
    more, less = cost(analyzer(), many).mib, cost(analyzer(), few).mib
    work = f"The analyzer's memory for each of {count:,} stacks"
    measured = f"{more:.0f} MiB; {less:.0f} MiB with 200"
    return Row(work, [(more - less) * (1 << 20) / count / 1000], "KB", 1, measured=measured)


def pytorch() -> Row:
    log = trace_torch(WORKLOADS / "clean_loop.py").log
    libraries = f"LD_LIBRARY_PATH={support.simulator(support.torch_python())}"
    # The first import compiles PyTorch's bytecode, which the traced run above has done.
    report, importing = costs(
        [analyzer(), log], ["env", libraries, support.torch_python(), "-c", "import torch"]
    )
    work = "The report on a 20-step PyTorch run, with symbols"
    return cpu_row(work, report, importing, "× `import torch`", 0.5)


def ranks(count: int) -> Row:
    many, few = synthetic(events=20_000, ranks=count), synthetic(events=20_000, ranks=count / 8)
    more, less = costs([analyzer(), many], [analyzer(), few])
    row = cpu_row(f"The report on {count} ranks", more, less, f"× that on {count // 8}", 10)
    row.measured += f"; {median(each.mib for each in more):.0f} MiB"
    return row


def measure(scale: float) -> Iterator[Row]:
    yield from by_events(int(EVENTS * scale))
    yield from by_recorded_events(scale)
    yield pytorch()
    blocks, stacks = 2_000_000 * scale, 200_000 * scale
    yield tenfold(f"Ten times the live blocks, to {blocks:,.0f}", live=blocks, events=blocks * 1.5)
    work = "The same, allocated and freed in scattered order"
    yield tenfold(work, "--scattered", live=blocks, events=blocks * 1.5)
    yield tenfold(f"Ten times the stacks, to {stacks:,.0f}", stacks=stacks, events=stacks * 10)
    yield memory_of_stacks(int(1_000_000 * scale))
    yield ranks(256 if scale == 1 else 32)
