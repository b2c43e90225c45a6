"""Software that no one here wrote, each with counts equal to the simulator's ledger."""

import json

import pytest

from support import (
    PROGRAMS,
    analyzer,
    cached,
    cuda_headers,
    cuda_toolkit,
    findings,
    real_driver,
    run,
    trace,
    venv,
    warnings,
)
from support.cache import call

CLIENTS = PROGRAMS / "clients"


def assert_equals_ledger(traced):
    report, ledger = traced.report(), traced.ledger
    expected = {**ledger, **ledger["device"]}
    assert report["summary"]["complete"]
    assert ledger["launches"] > 0
    for name in ("allocations", "launches", "copies"):
        assert report["summary"][name] == expected[name], name
    assert report["devices"][0]["peak_bytes"] == expected["peak_bytes"]
    return report


def test_cudarc():
    """`doctor`'s workload is a cudarc program."""
    traced = trace(analyzer(), "doctor", "--workload")
    report = assert_equals_ledger(traced)
    assert report["summary"]["frees"] == traced.ledger["frees"] == 3


def test_cuda_bindings():
    python = venv("cuda-bindings==13.5.1", "cuda-pathfinder==1.10.2")
    traced = trace(python, CLIENTS / "cuda_bindings_loop.py")
    report = assert_equals_ledger(traced)
    assert report["summary"]["frees"] == traced.ledger["frees"]
    (leak,) = findings(report, "leak")
    assert "kept.append" in leak["source"]
    assert len(warnings(report)) == 1


def test_tinygrad_with_its_jit():
    env = {"DEV": "CUDA:PTX", "CACHELEVEL": 0}
    traced = trace(venv("tinygrad==0.14.0"), CLIENTS / "tinygrad_jit.py", env=env)
    report = assert_equals_ledger(traced)
    assert any("graph_launch" in record.values() for record in traced.records())
    assert warnings(report) == []


def link_with_real_runtime(major, static):
    """Gives the program, and the folder that has the runtime."""
    source, headers = CLIENTS / "return_codes.c", cuda_headers(major)
    folder = cuda_toolkit() / "lib" if major == 13 else headers[0].parent / "lib"
    (runtime,) = folder.glob("libcudart_static.a" if static else "libcudart.so.*")

    def build(out):
        includes = [f"-I{header}" for header in headers]
        call("cc", *includes, source, runtime, "-o", out / "program", "-ldl", "-lrt", "-pthread")

    return cached("program-return-codes", [runtime, source.read_text()], build) / "program", folder


@pytest.mark.parametrize("with_driver", [True, False])
@pytest.mark.parametrize(("major", "static"), [(13, True), (13, False), (12, False), (11, False)])
def test_nvidias_own_runtime_and_driver_return_the_same_codes(major, static, with_driver):
    program, runtime = link_with_real_runtime(major, static)
    path = f"{real_driver()}:{runtime}" if with_driver else runtime
    # No device is visible, so that a machine with a GPU gives the same result.
    options = {"gpu": False, "env": {"LD_LIBRARY_PATH": path, "CUDA_VISIBLE_DEVICES": ""}}
    plain, traced = run(program, **options), trace(program, **options)
    codes = json.loads(plain.stdout)
    assert codes["cudaMalloc"] != 0
    assert not with_driver or codes["lookup of cuMemAlloc"] == 0
    assert json.loads(traced.stdout) == codes
