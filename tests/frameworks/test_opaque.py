"""Pools that stay opaque are named, and no line is blamed for enlarging one."""

import json
import shutil

from frameworks.cases import PROGRAMS, counters, faults, program
from support import analyze, compile_c, findings, new_folder, run, trace, warnings
from support.frameworks import DEVICE_FILE, FRAMEWORKS, Framework

RMM = Framework(
    ("rmm-cu12==26.10.0", "librmm-cu12==26.10.0", "rapids-logger==0.3.0", "cuda-bindings==12.9.11")
)
ONNX_RUNTIME = Framework(("onnxruntime-gpu==1.32.0", "numpy==2.4.6"))


def assert_opaque(report, label):
    assert (report["summary"]["grade"], report["summary"]["complete"]) == (None, True)
    assert f"the blocks in {label}" in [gap["what"] for gap in report["not_measured"]]
    assert report["devices"][0]["lines"][0]["label"] == label
    assert not findings(report, "leak")


def test_a_programs_own_pool_grows_as_a_whole():
    service = compile_c(PROGRAMS / "own_pool.cpp")
    healthy, leaking = trace(service), trace(service, "leak")
    for report in healthy.report(), leaking.report():
        assert_opaque(report, "the program's own pool (Arena)")
    assert warnings(healthy.report()) == []
    [growth] = faults(leaking.report())
    assert (growth["kind"], growth["bytes"]) == ("growth_trend", 25 * 64 << 20)
    assert "own_pool.cpp" not in json.dumps(growth)
    assert "leak was not measured" in analyze(healthy.log, "--fail-on", "leak", status=1).stderr
    assert "opaque pool" in analyze(healthy.log, "--fail-on", "critical", status=1).stderr
    analyze(healthy.log, "--max-peak", "1G", "--fail-on", "out_of_memory")


def test_a_pool_that_fills_the_device_is_the_cause():
    service = compile_c(PROGRAMS / "own_pool.cpp")
    [failure, *_] = faults(trace(service, "leak", env={"RIG_CAPACITY_MB": 1024}, status=1).report())
    assert failure["metrics"]["cause"] == "growth"
    assert failure["title"].endswith("because an opaque pool kept growing")


def test_rmm():
    assert_opaque(RMM.run(PROGRAMS / "rmm_pool.py").report(), "RMM's pool")


def test_onnx_runtime():
    report = ONNX_RUNTIME.run(PROGRAMS / "onnx_session.py").report()
    assert_opaque(report, "ONNX Runtime's pool")
    assert warnings(report) == []
    sites = [it["site"]["frame"] for it in report["findings"] if it["site"]]
    assert all(frame["file"].endswith("onnx_session.py") for frame in sites if frame)


def test_a_jax_whose_symbols_are_not_known_is_left_alone():
    jax, copy = FRAMEWORKS["jax"], new_folder() / "site-packages"
    [plugins] = jax.python().parents[1].glob("lib/*/site-packages/jax_plugins")
    shutil.copytree(plugins, copy / "jax_plugins", ignore=shutil.ignore_patterns("*.so"))
    plugin = "xla_cuda12/xla_cuda_plugin.so"
    run("strip", "-o", copy / "jax_plugins" / plugin, plugins / plugin)
    (copy / "nvidia").symlink_to(plugins.parent / "nvidia")

    traced = jax.run(program("jax"), "leak", env={"PYTHONPATH": f"{copy}:{DEVICE_FILE}"})
    assert counters(traced)["count"] == 153
    report = traced.report()
    assert_opaque(report, "JAX's pool")
    assert any("is stripped" in gap["why"] for gap in report["not_measured"])
    assert warnings(report) == []
    shutil.rmtree(copy)
