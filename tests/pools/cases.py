"""Runs the cases of programs/cases.py, and gives each its own log."""

import json
from dataclasses import dataclass
from pathlib import Path

from support import report_json, trace_torch
from support.report import Json
from support.running import new_folder

PROGRAM = Path(__file__).parent / "programs" / "cases.py"


@dataclass
class Case:
    log: Path
    # `torch.cuda.memory_stats()` at the end, with `pid` and `died`.
    stats: Json
    folder: Path

    def report(self) -> Json:
        return report_json(self.log)

    def what_if(self, *options: object) -> Json:
        return report_json("what-if", self.log, *options)

    def pool(self) -> Json:
        (pool,) = report_json("show", "pools", self.log)["pools"]
        return dict(pool)


def run_cases(*names: str, capacity_mb: int) -> dict[str, Case]:
    env = {"RIG_CAPACITY_MB": capacity_mb, "MEMTRACE_OUTPUT": "%p.ndjson"}
    run = trace_torch(PROGRAM, *names, env=env)
    cases = {}
    for name, line in zip(names, run.stdout.splitlines(), strict=True):
        stats = json.loads(line)
        # Alone in a folder, a log is analysed without the rest of its run.
        log = (run.folder / f"{stats['pid']}.ndjson").rename(new_folder() / "run.ndjson")
        cases[name] = Case(log, stats, run.folder)
    return cases


def line_of(comment: str, program: Path = PROGRAM) -> int:
    lines = program.read_text().splitlines()
    (number,) = (at for at, line in enumerate(lines, 1) if line.endswith(comment))
    return number
