#!/usr/bin/env python3
"""Builds the simulated GPU's libraries. Needs only a C compiler and its binutils."""

import argparse
from pathlib import Path

from recipe.libraries import build_all

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path, help="the folder to put in LD_LIBRARY_PATH")
parser.add_argument(
    "framework",
    type=Path,
    nargs="?",
    help="a folder of binaries, such as PyTorch's lib: also build each NVIDIA library they link",
)
arguments = parser.parse_args()
build_all(arguments.out.resolve(), arguments.framework)
