"""Builds of PyTorch that cannot be installed here, through stand-ins."""

import subprocess
import sys

import pytest

from pytorch.harness import HERE, MIB, lines_of, marked_line
from support import compile_c, compile_hip, findings, shim, torch_python, trace

STAND_IN = HERE / "stand_in"
PROGRAM = STAND_IN / "rocm_program.py"


def trace_rocm(*flags):
    [lib] = torch_python().parents[1].glob("lib/python3*/site-packages/torch/lib")
    link = ["-Wl,--no-as-needed", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lc10"]
    source = STAND_IN / "c10_hip.cpp"
    return trace(sys.executable, PROGRAM, compile_hip(source, "-shared", *flags, *link))


def test_rocm_tensors_take_the_same_path():
    run = trace_rocm()
    report = run.report()
    [device] = report["devices"]
    assert device["peak_bytes"] == device["pool"]["reserved_bytes"] == 256 * MIB
    assert device["pool"]["allocated_bytes"] == 80 * MIB
    assert {r["stream"] for r in run.records() if r["e"] == "tensor"} == {hex(int(run.stdout))}
    [leak] = findings(report, "leak")
    assert marked_line(PROGRAM) in lines_of(leak)


def test_without_the_tensor_hook_the_report_says_that_it_is_down_to_driver_level():
    report = trace_rocm("-DSILENT").report()
    [device] = report["devices"]
    assert (device["peak_bytes"], device["pool"]) == (256 * MIB, None)
    assert any("driver level" in gap["why"] for gap in report["not_measured"])


def exports(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {line.split()[-1] for line in listing.splitlines() if " _ZN" in line}


@pytest.mark.parametrize("abi", [0, 1])
def test_the_shim_exports_each_spelling(abi):
    library = compile_c(STAND_IN / "spellings.cpp", "-shared", f"-D_GLIBCXX_USE_CXX11_ABI={abi}")
    assert len(exports(library)) == 4
    assert exports(library) <= exports(shim())
