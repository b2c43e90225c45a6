"""The test harness: install what a test needs, compile a program, run it on the simulated GPU.

run = trace(compile_c(PROGRAMS / "fork.c"), env={"RIG_DEVICES": 2})
assert run.report()["summary"]["allocations"] == run.ledger["allocations"]
"""

from .cache import SetupError, cached
from .compilers import compile_c, compile_cuda, compile_hip, compile_hipcc
from .groups import require
from .install import conda_prefix, debian_files, debian_program, pip_target, venv
from .paths import PROGRAMS, ROOT, TESTS, WORKLOADS, analyzer, shim
from .report import analyze, findings, report_json, report_text, warnings
from .running import Run, new_folder, run, run_torch, start, trace, trace_torch, until
from .simulator import simulator
from .vendors import (
    cuda_headers,
    cuda_toolkit,
    hip_headers,
    nvtx_headers,
    portable_libgcc,
    real_driver,
    torch_python,
)

__all__ = [
    "PROGRAMS",
    "ROOT",
    "TESTS",
    "WORKLOADS",
    "Run",
    "SetupError",
    "analyze",
    "analyzer",
    "cached",
    "compile_c",
    "compile_cuda",
    "compile_hip",
    "compile_hipcc",
    "conda_prefix",
    "cuda_headers",
    "cuda_toolkit",
    "debian_files",
    "debian_program",
    "findings",
    "hip_headers",
    "new_folder",
    "nvtx_headers",
    "pip_target",
    "portable_libgcc",
    "real_driver",
    "report_json",
    "report_text",
    "require",
    "run",
    "run_torch",
    "shim",
    "simulator",
    "start",
    "torch_python",
    "trace",
    "trace_torch",
    "until",
    "venv",
    "warnings",
]
