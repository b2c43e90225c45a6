"""Runs the scripts in `cases/` on real PyTorch, and checks reports against its own figures."""

import json
import os
import select
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from support import new_folder, pip_target, report_json, report_text, shim, simulator, torch_python
from support.report import Json

HERE = Path(__file__).parent
CASES = HERE / "cases"
MIB = 1 << 20

# The report's `pool`, by the names in `torch.cuda.memory_stats()`.
POOL_STATS = {
    "allocations": "allocation.all.allocated",
    "frees": "allocation.all.freed",
    "allocated_bytes": "allocated_bytes.all.current",
    "reserved_bytes": "reserved_bytes.all.current",
    "peak_allocated_bytes": "allocated_bytes.all.peak",
    "peak_reserved_bytes": "reserved_bytes.all.peak",
}


def marked_line(script: Path, mark: str = "culprit") -> tuple[str, int]:
    """The file and number of the line that ends in `# MARK`."""
    lines = script.read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if line.endswith(f"# {mark}")]
    return str(script), number


def lines_of(finding: Json) -> list[tuple[str, int]]:
    return [(frame["file"], frame["line"]) for frame in finding["stack"]]


def assert_pool_matches(report: Json, stats: Sequence[Json]) -> None:
    """`stats` holds `memory_stats()` for each device."""
    pools = {device["device"]: device["pool"] for device in report["devices"] if device["pool"]}
    found = {index: {key: pool[key] for key in POOL_STATS} for index, pool in pools.items()}
    assert found == {
        index: {key: one[name] for key, name in POOL_STATS.items()}
        for index, one in enumerate(stats)
    }


@dataclass
class Case:
    script: Path
    folder: Path

    @property
    def log(self) -> Path:
        return self.folder / "run.ndjson"

    @cached_property
    def report(self) -> Json:
        return report_json(self.log)

    @cached_property
    def text(self) -> str:
        return report_text(self.log)

    def load(self, name: str) -> Any:
        return json.loads((self.folder / name).read_text())

    def show(self, view: str, *options: object) -> Json:
        return report_json("show", view, self.log, *options)

    def assert_totals_match(self) -> None:
        assert_pool_matches(self.report, self.load("stats.json"))


class Runner:
    """The other end of `forking_runner.py`. A case that is asked for twice runs once."""

    def __init__(
        self, *modules: str, env: Mapping[str, str] | None = None, python: Path | None = None
    ) -> None:
        """`modules` are imported once, under `env`. None of them may start CUDA."""
        python = python or torch_python()
        self._done: dict[str, Case] = {}
        self._process = subprocess.Popen(
            [python, HERE / "forking_runner.py", *modules],
            cwd=new_folder(),
            env={
                "PATH": os.environ["PATH"],
                "LD_LIBRARY_PATH": str(simulator(python)),
                "LD_PRELOAD": str(shim()),
                "OMP_NUM_THREADS": "1",
                "TORCH_CUDNN_V8_API_DISABLED": "1",
                **(env or {}),
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __call__(
        self,
        script: str | Path,
        *arguments: str,
        env: Mapping[str, object] | None = None,
        settings: str = "",
        path: Sequence[Path] = (),
        status: int | None = 0,
    ) -> Case:
        """`settings` is for the allocator, and `path` goes onto `sys.path`. No `status` is any."""
        key = repr((script, arguments, env, settings, path))
        if key not in self._done:
            case = Case(CASES / script, new_folder())
            variables = {"MEMTRACE_OUTPUT": case.log, "RIG_LEDGER": "ledger.json", **(env or {})}
            request = {
                "folder": case.folder,
                "argv": [case.script, *arguments],
                "env": {name: str(value) for name, value in variables.items()},
                "settings": settings,
                "path": path,
            }
            assert status in (self._ask(request), None), (case.folder / "stderr").read_text()[
                -4000:
            ]
            self._done[key] = case
        return self._done[key]

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _ask(self, request: Json) -> int:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        print(json.dumps(request, default=str), file=requests, flush=True)
        if not select.select([answers], [], [], 300)[0]:
            self.close()
            raise TimeoutError(f"{request['argv']} still ran after 300 s")
        return int(answers.readline())


def transformers() -> Path:
    """A folder for `sys.path`, with `transformers` and what it needs beyond PyTorch's packages."""
    packages = new_folder() / "site-packages"
    packages.symlink_to(pip_target(*(HERE / "transformers.txt").read_text().split()))
    return packages
