"""The cases of scripts/gpu-check that need another framework."""

import json
import sys

import pytest

from support import ROOT, analyzer, run
from support.frameworks import FRAMEWORKS


@pytest.mark.parametrize("name", ["cupy", "jax"])
def test_the_case_passes(name):
    options = ("--bin", analyzer().parent, "--out", "out", "--python", FRAMEWORKS[name].python())
    done = run(
        sys.executable, ROOT / "scripts/gpu-check", *options, name, env=FRAMEWORKS[name].env()
    )
    [row] = json.loads((done.folder / "out/results.json").read_text())
    assert row["result"] == "pass"
