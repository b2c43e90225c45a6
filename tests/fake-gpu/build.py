#!/usr/bin/env python3
"""Builds the simulated GPU's libraries. Needs only a C compiler and its binutils."""

import argparse
from pathlib import Path

from recipe.libraries import build_all

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path, help="the folder to put in LD_LIBRARY_PATH")
parser.add_argument(
    "torch_lib",
    type=Path,
    nargs="?",
    help="PyTorch's lib folder: also build every NVIDIA library that it links",
)
arguments = parser.parse_args()
build_all(arguments.out.resolve(), arguments.torch_lib)
