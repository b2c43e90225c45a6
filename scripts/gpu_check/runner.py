"""Runs one case, and keeps what it leaves."""

from __future__ import annotations

import argparse
import contextlib
import gzip
import json
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .cases import Case, Json, complaints, tensor_complaints, view_complaints

# So that one hang does not use up the time of the cases after it.
SHARE_OF_TIME_FOR_A_COMMAND = 0.3
LARGEST_KEPT_LOG = 1 << 20


class Failure(Exception):
    """A case could not be judged."""


@dataclass
class Row:
    case: str
    result: str = "FAIL"
    seconds: float = 0
    overhead: float | None = None
    named: float | None = None
    with_layout: float | None = None
    detail: str = ""


class Runner:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.analyzer = options.bin.resolve() / "memtrace-analyze"
        self.shim = options.bin.resolve() / "libmemtrace.so"
        self.allowed_s = 60 * options.minutes
        self.deadline = time.monotonic() + self.allowed_s

    def run(self, name: str, case: Case) -> Row:
        row, start = Row(name), time.monotonic()
        folder = self.options.out.resolve() / name
        folder.mkdir(parents=True)
        try:
            if case.optional and not self.has_module(folder, case.optional):
                row.result, row.detail = "absent", f"{case.optional} is not installed"
            elif case.source and case.sized:
                self.check_fit(row, self.command_of(case, case.source, folder), folder)
            elif case.source:
                self.check_program(row, case, self.command_of(case, case.source, folder), folder)
            else:
                self.check_doctor(row, folder)
        except Failure as failure:
            row.detail = str(failure)
        keep_small_logs(folder)
        row.seconds = time.monotonic() - start
        return row

    def call(
        self,
        folder: Path,
        step: str,
        *command: object,
        env: dict[str, str] | None = None,
        statuses: tuple[int, ...] = (0,),
    ) -> str:
        """Returns a command's stdout. That and its stderr are kept in files named for the step."""
        limit = min(self.deadline - time.monotonic(), SHARE_OF_TIME_FOR_A_COMMAND * self.allowed_s)
        if limit <= 0:
            raise Failure("not run: the time was up")
        stdout, stderr = folder / f"{step}.out", folder / f"{step}.err"
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("MEMTRACE_", "PYTORCH_", "LD_PRELOAD"))
        }
        with open(stdout, "w") as out, open(stderr, "w") as err:
            try:
                process = subprocess.Popen(
                    [str(word) for word in command],
                    cwd=folder,
                    env={**inherited, **(env or {})},
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    start_new_session=True,
                )
            except OSError as error:
                raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
        try:
            status = process.wait(limit)
        except subprocess.TimeoutExpired:
            raise Failure(f"the {step} step still ran after {limit:.0f} s") from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
        if status not in statuses:
            last_words = stderr.read_text(errors="replace").strip().rpartition("\n")[2]
            raise Failure(f"the {step} step ended with {status}: {last_words[:200]}")
        return stdout.read_text(errors="replace")

    def analyze(self, folder: Path, step: str, *command: str) -> Json:
        output = self.call(folder, step, self.analyzer, *command, "run.ndjson", "--format", "json")
        result: Json = json.loads(output)
        return result

    def has_module(self, folder: Path, module: str) -> bool:
        script = f"import importlib.util; print(bool(importlib.util.find_spec('{module}')))"
        return "True" in self.call(folder, "probe", program(self.options.python), "-c", script)

    def command_of(self, case: Case, source: Path, folder: Path) -> list[object]:
        if source.suffix == ".py":
            return [program(self.options.python), source, *case.arguments]
        flags = ["-g", "-cudart=static", *shlex.split(self.options.nvcc_flags), *case.arguments]
        self.call(folder, "compile", program(self.options.nvcc), *flags, source, "-o", source.stem)
        return [folder / source.stem]

    def check_doctor(self, row: Row, folder: Path) -> None:
        command = [self.analyzer, "doctor", "--python", program(self.options.python)]
        result = json.loads(
            self.call(folder, "doctor", *command, "--format", "json", statuses=(0, 1))
        )
        shown = [
            c for c in result["checks"] if c["status"] != "ok" or c["name"] in ("driver", "GPU")
        ]
        row.result = "pass" if result["works"] else "FAIL"
        row.detail = "; ".join(f"{check['name']}: {check['detail']}" for check in shown)

    def check_fit(self, row: Row, command: list[object], folder: Path) -> None:
        memory = "import torch; print(torch.cuda.get_device_properties(0).total_memory >> 30)"
        gib = int(self.call(folder, "card", program(self.options.python), "-c", memory))
        # An image takes about 20 MiB, so these are a tenth and a fifth of the limit.
        fit = [self.analyzer, "fit", "--format", "json", "--try", f"{5 * gib},{10 * gib}", "--"]
        largest = json.loads(self.call(folder, "fit", *fit, *command, "{}"))["largest"]
        beyond = int(largest / 0.95) + 1
        fails = [
            "out of memory" in self.call(folder, f"size-{size}", *command, size, statuses=(0, 3))
            for size in (largest, beyond)
        ]
        row.result = "pass" if fails == [False, True] else "FAIL"
        verdicts = ["runs out of memory" if it else "fits" for it in fails]
        row.detail = f"forecast {largest}, which {verdicts[0]}; {beyond} {verdicts[1]}"

    def check_program(self, row: Row, case: Case, command: list[object], folder: Path) -> None:
        # The plain run is only for timing, which the programs with planted faults do not do.
        plain = (
            {} if case.faults else own_figures(self.call(folder, "plain", *command, env=case.env))
        )
        if case.sampled:
            command, env = [self.analyzer, "record", "--", *command], case.env
        else:
            env = {**case.env, "LD_PRELOAD": str(self.shim)}
        own = own_figures(self.call(folder, "traced", *command, env=env))
        if (seconds := own.pop("loop_seconds", None)) and plain.get("loop_seconds"):
            row.overhead = seconds / plain["loop_seconds"]
        row.named, row.with_layout = launch_shares(folder)

        wrong = list(complaints(case, own, self.analyze(folder, "report")))
        if case.sampled:
            views = [self.analyze(folder, view, "show", view) for view in ("hotspots", "transfers")]
            wrong += view_complaints(*views)
        if case.weights:
            views = [self.analyze(folder, view, "show", view) for view in ("tensors", "layers")]
            wrong += tensor_complaints(case, *views)
        how = f"within {case.tolerance:.0%}" if case.tolerance else "equal"
        agreed = [f"{how}: {', '.join(own)}"] if own else []
        verdict = f"found {', '.join(case.faults)}" if case.faults else "no warning"
        row.result = "FAIL" if wrong else "pass"
        row.detail = "; ".join(wrong or [verdict, *agreed])


def program(name: str) -> str:
    """A path that still holds in another folder. A link is not followed: it may be a venv's."""
    return os.path.abspath(name) if os.sep in name else name


def own_figures(stdout: str) -> Json:
    lines = [line for line in stdout.splitlines() if line.startswith("{")]
    figures: Json = json.loads(lines[-1]) if lines else {}
    return figures


def records(folder: Path) -> Iterator[Json]:
    for log in sorted(folder.glob("*.ndjson")):
        with open(log, errors="replace") as lines:
            for line in lines:
                with contextlib.suppress(ValueError):
                    yield json.loads(line.strip("\0 \n"))


def launch_shares(folder: Path) -> tuple[float | None, float | None]:
    """The shares of launches that have a kernel's name, and whose arguments were read."""
    named_kernels: set[int] = set()
    launches = named = with_layout = 0
    for record in records(folder):
        if record["e"] == "header":
            named_kernels.clear()
        elif record["e"] == "kernel" and record.get("name"):
            named_kernels.add(record["id"])
        elif record["e"] == "launch":
            launches += 1
            named += record.get("kernel") in named_kernels
            with_layout += not record.get("blind")
    return (named / launches, with_layout / launches) if launches else (None, None)


def keep_small_logs(folder: Path) -> None:
    """Compresses each log, and drops one that is still too large to become a test."""
    for log in folder.glob("*.ndjson"):
        packed = gzip.compress(log.read_bytes())
        if len(packed) <= LARGEST_KEPT_LOG:
            log.with_suffix(".ndjson.gz").write_bytes(packed)
        log.unlink()
