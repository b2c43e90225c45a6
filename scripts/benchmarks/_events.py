"""Runs programs/events.c."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from support import WORKLOADS, compile_c, run

from . import PROGRAMS

# The smallest budget with the chunks and slices of the default one.
SMALL_BUDGET = {"MEMTRACE_MAX_SIZE": "64M"}


def events_program() -> Path:
    allocator = compile_c(PROGRAMS / "idle_allocator.c", "-shared")
    flags = (f"-I{WORKLOADS}", "-O2", "-fomit-frame-pointer")
    return compile_c(PROGRAMS / "events.c", *flags, allocator)


def events(
    leaf: str, calls: int, threads: int = 1, under: Sequence[object] = (), **options: Any
) -> dict[str, float]:
    """The program's own figures. `options` are those of `support.run`."""
    done = run(*under, events_program(), leaf, calls, threads, **options)
    shutil.rmtree(done.folder)
    assert "memtrace: warning" not in done.stderr, done.stderr
    [line] = [line for line in done.stdout.splitlines() if line.startswith("{")]
    figures: dict[str, float] = json.loads(line)
    return figures
