"""Prints where a part of the cache is, making it first if need be: for runs by hand."""

import argparse
import os
import sys
from collections.abc import Callable

from . import TESTS, SetupError, cuda_toolkit, hip_headers, simulator, torch_python, venv
from .frameworks import FRAMEWORKS
from .install import check_machine

PARTS: dict[str, Callable[[], object]] = {
    "tools": lambda: venv(*(TESTS / "requirements.txt").read_text().split()).parent,
    "missing": check_machine,
    "simulator": simulator,
    "torch-simulator": lambda: simulator(torch_python()),
    "torch-python": torch_python,
    **{f"{name}-python": framework.python for name, framework in FRAMEWORKS.items()},
    **{f"{name}-simulator": framework.simulator for name, framework in FRAMEWORKS.items()},
    "cuda-toolkit": cuda_toolkit,
    "hip-headers": lambda: os.pathsep.join(map(str, hip_headers())),
}

parser = argparse.ArgumentParser(prog="scripts/test path", description=__doc__)
parser.add_argument("parts", nargs="+", choices=PARTS)
try:
    for part in parser.parse_args().parts:
        print(PARTS[part]())
except SetupError as error:
    sys.exit(f"error: {error}")
