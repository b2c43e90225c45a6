"""scripts/gpu-check, tried on the simulator as far as that goes."""

import json
import sys

from support import (
    ROOT,
    analyzer,
    cuda_toolkit,
    new_folder,
    report_json,
    run,
    simulator,
    torch_python,
)
from support.running import TORCH_ENV
from support.vendors import triton_env


def gpu_check(*cases, env=None, status=0):
    gpu, toolkit = simulator(torch_python()), cuda_toolkit()
    done = run(
        *(sys.executable, ROOT / "scripts/gpu-check", "--bin", analyzer().parent, "--out", "out"),
        *("--python", torch_python(), "--nvcc", toolkit / "bin/nvcc"),
        f"--nvcc-flags=-arch=sm_90 -L{gpu} -L{toolkit / 'lib'}",
        *("--minutes", 15, *cases),
        gpu=gpu,
        env={
            **TORCH_ENV,
            **triton_env(gpu, new_folder()),
            "RIG_CONTEXT_MB": 500,
            "RIG_STATE": new_folder() / "state",
            **(env or {}),
        },
        status=status,
        timeout=1000,
    )
    rows = json.loads((done.folder / "out/results.json").read_text())
    return done, {row["case"]: row for row in rows}


def test_every_case_passes_or_lacks_its_software():
    done, rows = gpu_check()
    absent = [case for case, row in rows.items() if row["result"] != "pass"]
    assert absent == ["cupy", "jax"]
    assert all(rows[case]["result"] == "absent" for case in absent)
    assert (rows["nvcc"]["named"], rows["nvcc"]["with_layout"]) == (1, 1)
    assert rows["torch"]["overhead"] > 0
    assert all(
        rows[case]["with_layout"] == 1 for case in ("torch-compile", "torch-reduce-overhead")
    )
    assert all(case in done.stdout for case in rows)
    kept = report_json(done.folder / "out/nvcc-faults")
    assert "leak" in [finding["kind"] for finding in kept["findings"]]


def test_a_missed_fault_fails():
    env = {"LD_LIBRARY_PATH": f"{simulator()}/driver-12.2:{simulator()}"}
    done, rows = gpu_check("nvcc-faults", env=env, status=1)
    assert (rows["nvcc-faults"]["named"], rows["nvcc-faults"]["with_layout"]) == (0, 0)
    assert "no unused_allocation warning" in done.stdout
