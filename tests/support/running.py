"""Runs a command on the simulated GPU, plain or traced, in a folder of its own."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from .paths import shim
from .report import Json, report_json, report_text
from .simulator import simulator
from .vendors import torch_python

# What the developer's shell has set must not change a test's result.
_NOT_INHERITED = ("MEMTRACE_", "RIG_", "LD_", "PYTORCH_", "CUDA_", "NVTX_", "SLURM_", "PYTHONPATH")

# The simulated cuDNN has only the legacy convolution API.
TORCH_ENV = {
    "TORCH_CUDNN_V8_API_DISABLED": 1,
    "TORCH_CUDNN_SDPA_DEPRIORITIZED": 1,
    "OMP_NUM_THREADS": 1,
}


@dataclass
class Run:
    """A command and, once it has ended, all that it left behind."""

    command: list[str]
    folder: Path
    log: Path
    process: subprocess.Popen[bytes] = field(repr=False)
    # Holds the ledger and the output, so that `folder` has only what the command wrote.
    _side: Path = field(repr=False)

    @property
    def status(self) -> int:
        """The exit status, or minus the signal that ended it."""
        return self.process.returncode

    @property
    def stdout(self) -> str:
        return (self._side / "stdout").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return (self._side / "stderr").read_text(errors="replace")

    @cached_property
    def ledger(self) -> Json:
        """The simulator's own counts, written at a normal exit by a process that allocated."""
        ledger: Json = json.loads((self._side / "ledger.json").read_text())
        return ledger

    @property
    def logs(self) -> list[Path]:
        """Every log under the folder: other processes' and earlier runs' too."""
        return sorted(path for path in self.folder.rglob("*.ndjson*") if path.is_file())

    def records(self, log: Path | None = None, *, torn: bool = False) -> list[Json]:
        """A log's lines in file order. With `torn`, lines that a kill cut short are dropped."""
        records = []
        for line in (log or self.log).read_bytes().replace(b"\0", b"\n").splitlines():
            if line.strip():
                with contextlib.suppress(*([ValueError] if torn else [])):
                    records.append(json.loads(line))
        return records

    def report(self, *options: object) -> Json:
        """The analyzer's JSON report on the log."""
        return report_json(self.log, *options)

    def text(self, *options: object) -> str:
        """The analyzer's text report on the log."""
        return report_text(self.log, *options)

    def wait(self, *, status: int | None = 0, timeout: float = 300) -> "Run":
        """Waits for the end and checks the exit status, unless `status` is None."""
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(self._failure(f"still ran after {timeout} s")) from None
        finally:
            if self.process.returncode is None:
                self.kill()
        assert status in (None, self.status), self._failure(f"gave {self.status}, not {status}")
        return self

    def wait_for(self, words: str, timeout: float = 60) -> None:
        """Waits until the command has printed these."""
        until(lambda: words in self.stdout or self.process.poll() is not None, timeout)
        assert words in self.stdout, self._failure(f"did not print {words!r}")

    def kill(self) -> None:
        """Kills the command and all that it started."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _failure(self, what: str) -> str:
        output = f"stdout:\n{self.stdout[-4000:]}\nstderr:\n{self.stderr[-4000:]}"
        return f"{shlex.join(self.command)} {what}, in {self.folder}\n{output}"


def until(is_done: Callable[[], object], timeout: float = 60) -> None:
    """Waits for something that another process brings about."""
    deadline = time.monotonic() + timeout
    while not is_done():
        assert time.monotonic() < deadline, f"it did not happen within {timeout} s"
        time.sleep(0.01)


def new_folder() -> Path:
    """An empty folder. Under pytest it lies in pytest's temporary folder."""
    return Path(tempfile.mkdtemp(prefix="run-", dir=os.environ.get("MEMTRACE_TEST_TMP")))


def start(
    *command: object,
    traced: bool = False,
    env: Mapping[str, object] | None = None,
    folder: Path | None = None,
    gpu: Path | bool = True,
    driver: str | None = None,
    preload: Sequence[Path] = (),
    stdin: int | IO[Any] = subprocess.DEVNULL,
) -> Run:
    """Starts a command and returns at once.

    `env` adds variables, the simulator's `RIG_*` among them, and a value of None removes one.
    `gpu` is a folder of GPU libraries to use in place of the simulator, or False for none.
    `driver="12.2"` picks the simulated driver that gives no kernel names or layouts, and "13.0"
    the one that cannot count a kernel's parameters.
    `preload` goes into LD_PRELOAD after the shim.
    """
    folder, side = folder or new_folder(), new_folder()
    chosen: dict[str, object] = {
        name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)
    }
    chosen["RIG_LEDGER"] = side / "ledger.json"
    if gpu:
        gpu = simulator() if gpu is True else gpu
        assert not driver or (gpu / f"driver-{driver}").is_dir(), f"there is no driver {driver}"
        chosen["LD_LIBRARY_PATH"] = f"{gpu}/driver-{driver}:{gpu}" if driver else gpu
    if libraries := [*([shim()] if traced else []), *preload]:
        chosen["LD_PRELOAD"] = ":".join(map(str, libraries))
    chosen.update(env or {})
    variables = {name: str(value) for name, value in chosen.items() if value is not None}

    words = [str(word) for word in command]
    with open(side / "stdout", "wb") as stdout, open(side / "stderr", "wb") as stderr:
        process = subprocess.Popen(
            words,
            cwd=folder,
            env=variables,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    log = folder / variables.get("MEMTRACE_OUTPUT", "run.ndjson")
    return Run(words, folder, log, process, side)


def run(*command: object, status: int | None = 0, timeout: float = 300, **options: Any) -> Run:
    """Runs a command without the shim, and checks its exit status. `start` has the options."""
    return start(*command, **options).wait(status=status, timeout=timeout)


def trace(*command: object, **options: Any) -> Run:
    """`run` with the shim preloaded."""
    return run(*command, traced=True, **options)


def run_torch(*arguments: object, python: Path | None = None, **options: Any) -> Run:
    """`run` for `python ARGUMENTS`, with real PyTorch."""
    python = python or torch_python()
    env = {**TORCH_ENV, **options.pop("env", {})}
    return run(python, *arguments, gpu=simulator(python), env=env, **options)


def trace_torch(*arguments: object, **options: Any) -> Run:
    """`run_torch` with the shim preloaded."""
    return run_torch(*arguments, traced=True, **options)
