"""What the censuses of `MEMTRACE_HOLDERS=1` cost."""

import json
from collections.abc import Iterator
from statistics import median
from typing import Any

from support import simulator, start, torch_python
from support.running import Run

from . import PROGRAMS, Row, require_whole

LONG_RUN_SECONDS = 600
MILLION = 1_000_000


def job(seconds: float, objects: int) -> Run:
    python, env = torch_python(), {"MEMTRACE_HOLDERS": 1, "OMP_NUM_THREADS": 1}
    command = (python, PROGRAMS / "census_load.py", seconds, objects)
    return start(*command, traced=True, gpu=simulator(python), env=env)


def censuses(run: Run, seconds: float) -> list[dict[str, Any]]:
    require_whole(run.wait(timeout=seconds + 300).stderr)
    with run.log.open() as log:
        found = [json.loads(line) for line in log if line.startswith('{"e":"census"')]
    return sorted(found, key=lambda census: census["t"])


def measure(scale: float) -> Iterator[Row]:
    seconds = LONG_RUN_SECONDS * scale
    works = {
        f"All censuses of a job that leaks for {seconds:.0f} s": job(seconds, 0),
        "The same beside a million objects": job(seconds, MILLION),
    }
    for work, run in works.items():
        taken = censuses(run, seconds)
        spent = sum(census["dur"] for census in taken)
        share, measured = 100 * spent / taken[-1]["t"], f"{len(taken)} in {spent / 1e9:.2f} s"
        yield Row(work, [share], "% of the run", at_most=0.5, measured=measured)

    wholes, memory = [], []
    for _ in range(3):
        run = job(0.1, MILLION)
        wholes += [census for census in censuses(run, 0) if census.get("occasion") == "failure"]
        memory.append(float(run.stdout))
    if not all(census.get("whole") for census in wholes):
        raise RuntimeError("a census was cut short")
    walked = f"{median(census['objects'] for census in wholes):,} objects walked"
    times = [census["dur"] / 1e9 for census in wholes]
    yield Row("One whole census beside a million objects", times, "s", at_most=1, measured=walked)
    yield Row("Its memory", memory, "MiB", at_most=128)
