"""Programs built by the real nvcc and hipcc: faults are found, and healthy twins are quiet."""

import functools
import json

import pytest

from support import PROGRAMS, compile_cuda, compile_hipcc, findings, trace, warnings

SOURCE = PROGRAMS / "planted.cu"
MIB = 1 << 20
# What each fault's line allocates in one go.
PLANTED_BYTES = {
    "late_deallocation": 300 * MIB,
    "unused_allocation": 260 * MIB,
    "early_allocation": 220 * MIB,
}
BUILDS = {
    "nvcc -g": lambda: compile_cuda(SOURCE, "-g"),
    "nvcc stripped": lambda: compile_cuda(SOURCE, "-O2", strip=True),
    "nvcc static, stripped": lambda: compile_cuda(SOURCE, "-O2", static=True, strip=True),
    "hipcc -g": lambda: compile_hipcc(SOURCE, "-g"),
    "hipcc stripped": lambda: compile_hipcc(SOURCE, "-fno-unroll-loops", strip=True),
}


@functools.cache
def traced(build):
    run = trace(BUILDS[build]())
    return run, run.report()


def line_marked(mark):
    lines = SOURCE.read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"// {mark}")]
    return number


def planted(report):
    """The finding for each marked line, picked by its size."""
    (leak,) = findings(report, "leak")
    found = {"leak": leak, "hotspot": findings(report, "hotspot")[0]}
    for kind, size in PLANTED_BYTES.items():
        (found[kind],) = [finding for finding in findings(report, kind) if finding["bytes"] == size]
    return found


@pytest.mark.parametrize("build", BUILDS)
def test_counts_equal_the_ledger_and_the_programs_own(build):
    run, report = traced(build)
    own = json.loads(run.stdout)
    for name in ("allocations", "frees", "launches"):
        assert report["summary"][name] == run.ledger[name] == own[name], name
    assert report["devices"][0]["peak_bytes"] == run.ledger["peak_bytes"]
    assert report["summary"]["steps"] == 24
    assert sorted(kernel["launches"] for kernel in report["kernels"]) == [25, 49]


@pytest.mark.parametrize("build", BUILDS)
def test_each_planted_fault_is_found(build):
    found = planted(traced(build)[1])
    assert found["leak"]["metrics"]["bytes_per_step"] == 8 * MIB
    assert found["hotspot"]["count"] == 24
    assert [kind for kind, finding in found.items() if finding["severity"] == "info"] == ["hotspot"]


@pytest.mark.parametrize("build", ["nvcc -g", "hipcc -g"])
def test_with_debug_information_each_has_its_line(build):
    run, report = traced(build)
    for mark, finding in planted(report).items():
        frame = finding["site"]["frame"]
        assert (frame["file"], frame["line"]) == (str(SOURCE), line_marked(mark)), mark
    assert "cudaMalloc(&history, 8 * MIB);" in run.text()


@pytest.mark.parametrize("build", [build for build in BUILDS if "stripped" in build])
def test_stripped_each_has_a_place_of_its_own(build):
    run, report = traced(build)
    sites = {json.dumps(finding["site"]) for finding in planted(report).values()}
    assert len(sites) == 5
    assert all("planted+0x" in site for site in sites)
    assert "planted+0x" in run.text()


def test_a_leak_is_found_in_a_stripped_loop_that_the_compiler_unrolled():
    (leak,) = findings(trace(compile_hipcc(SOURCE, strip=True)).report(), "leak")
    assert (leak["count"], leak["bytes"]) == (24, 24 * 8 * MIB)


@pytest.mark.parametrize("timed", [0, 1])
@pytest.mark.parametrize("api", ["cuda", "hip"])
def test_the_fixed_program_is_quiet(api, timed):
    program = (compile_cuda if api == "cuda" else compile_hipcc)(SOURCE, "-DHEALTHY")
    report = trace(program, env={"MEMTRACE_GPU_TIME": timed}).report()
    assert warnings(report) == []
    assert report["summary"]["grade"] == "A"
