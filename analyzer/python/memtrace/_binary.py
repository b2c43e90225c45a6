"""Finds and runs `memtrace-analyze`."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

_NAME = "memtrace-analyze"


class MemtraceError(Exception):
    """The analyzer refused its input or its options. The message is its own."""


@functools.cache
def _installed() -> Path | None:
    # Imported here, because it is slow and a traced program needs only the labels.
    from importlib import metadata

    here = Path(__file__).parents[1]
    packages = metadata.distributions(name="gpu-memtrace", path=[str(here)])
    recorded = [
        file.locate() for each in packages for file in each.files or [] if file.name == _NAME
    ]
    # `pip install --target` moves the file after it has recorded its place.
    places = [here / "bin" / _NAME, *map(Path, recorded)]
    return next((place for place in places if place.is_file()), None)


def executable() -> str:
    """The analyzer that came with this package, even where its folder is not on PATH."""
    found = os.environ.get("MEMTRACE_ANALYZE") or _installed() or shutil.which(_NAME)
    if not found:
        raise MemtraceError(
            f"{_NAME} is not on PATH: install gpu-memtrace, or set MEMTRACE_ANALYZE"
        )
    return str(found)


def run(*arguments: str) -> str:
    """What the analyzer prints."""
    command = [executable(), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    except OSError as error:
        raise MemtraceError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        raise MemtraceError(done.stderr.strip() or f"{_NAME} ended with status {done.returncode}")
    return done.stdout


def merge(reports: Sequence[str], output_format: str, *options: str) -> str:
    """One report, in any format, from the text of one or more JSON reports."""
    with tempfile.TemporaryDirectory(prefix="memtrace-") as folder:
        paths = [Path(folder, f"{number}.json") for number in range(len(reports))]
        for path, report in zip(paths, reports):
            path.write_text(report, encoding="utf-8")
        return run("merge", f"--format={output_format}", *options, *map(str, paths))


def shim_path() -> Path:
    """The path of `libmemtrace.so`, for `LD_PRELOAD`."""
    return Path(run("shim-path").rstrip("\n"))
