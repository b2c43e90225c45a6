"""Builds the simulated GPU of `tests/fake-gpu`."""

import functools
import sys
from pathlib import Path

from .cache import SetupError, cached, call, contents
from .paths import TESTS

SOURCES = TESTS / "fake-gpu"


@functools.cache
def simulator(torch_python: Path | None = None) -> Path:
    """The folder to put in LD_LIBRARY_PATH.

    Given an interpreter that has PyTorch, it also holds every NVIDIA library that PyTorch links.
    """
    files = [
        file for file in SOURCES.rglob("*") if file.is_file() and "__pycache__" not in file.parts
    ]
    torch_lib = [_torch_lib(torch_python)] if torch_python else []
    return cached(
        "simulator-torch" if torch_python else "simulator",
        [contents(files), *torch_lib],
        lambda folder: call(sys.executable, SOURCES / "build.py", folder, *torch_lib),
    )


def _torch_lib(python: Path) -> Path:
    for folder in python.parents[1].glob("lib/python3*/site-packages/torch/lib"):
        return folder
    raise SetupError(f"{python} has no PyTorch")
