"""The hooks rest on private symbols, so the newest releases run too, as far as each can."""

from frameworks.cases import PROGRAMS, counters, program
from support import conda_prefix, trace, venv
from support.frameworks import FRAMEWORKS, PTXAS, Framework


def test_jax():
    pins = [f"{name}==0.12.1" for name in ("jax", "jaxlib", "jax-cuda12-pjrt", "jax-cuda12-plugin")]
    python = conda_prefix("python=3.12") / "bin/python"
    run = Framework((*pins, PTXAS), FRAMEWORKS["jax"].variables, python).run(program("jax"), "leak")
    report = run.report()
    pool, own = report["devices"][0]["pool"], counters(run)
    assert (pool["allocations"], pool["peak_allocated_bytes"]) == (own["count"], own["peak_bytes"])
    assert (report["summary"]["steps"], report["findings"][0]["kind"]) == (30, "leak")


def test_cupy():
    """Its runtime is NVIDIA's own, which does not start on the simulator."""
    python = venv("cupy-cuda12x==14.3.0")
    run = trace(python, PROGRAMS / "cupy_import.py")
    assert [it["framework"] for it in run.records() if it["e"] == "pool"] == ["cupy"]
