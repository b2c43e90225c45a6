"""Builds the simulated GPU of `tests/fake-gpu`."""

import functools
import sys
from pathlib import Path

from .cache import SetupError, cached, call, contents
from .paths import TESTS

SOURCES = TESTS / "fake-gpu"


@functools.cache
def simulator(python: Path | None = None) -> Path:
    """The folder to put in LD_LIBRARY_PATH.

    Given an interpreter that has a framework, it also holds every NVIDIA library that this links.
    """
    return simulator_for(_binaries(python) if python else None)


def simulator_for(binaries: Path | None) -> Path:
    """The same for any folder of binaries."""
    files = [
        file for file in SOURCES.rglob("*") if file.is_file() and "__pycache__" not in file.parts
    ]
    more = [binaries] if binaries else []
    return cached(
        "simulator-framework" if binaries else "simulator",
        [contents(files), *more],
        lambda folder: call(sys.executable, SOURCES / "build.py", folder, *more),
    )


def _binaries(python: Path) -> Path:
    for packages in python.parents[1].glob("lib/python3*/site-packages"):
        return packages / "torch/lib" if (packages / "torch").exists() else packages
    raise SetupError(f"{python} has no packages")
