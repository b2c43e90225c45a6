"""`torch.compile` with CUDA graphs uses freed tensors on purpose."""

import pytest

from pytorch.harness import marked_line
from support import (
    findings,
    new_folder,
    report_json,
    simulator,
    torch_python,
    trace_torch,
    warnings,
)
from support.vendors import triton_env

INFERENCE = """
import torch
from torch import nn
model = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)).cuda()
fast = torch.compile(model, mode="reduce-overhead")
with torch.no_grad():
    for _ in range(8):
        fast(torch.randn(4096, 1024, device="cuda")).cpu()
"""


def assert_healthy(report):
    assert warnings(report) == []
    assert findings(report, "memory_spike") == []


@pytest.mark.parametrize("stacks", ["all", "native"])
def test_replays_are_no_use_after_free_and_recording_is_no_spike(run_case, stacks):
    case = run_case("healthy/graph_trees.py", env={"MEMTRACE_STACKS": stacks})
    assert_healthy(case.report)


def test_the_same_with_inductor_and_triton():
    run = trace_torch("-c", INFERENCE, env=triton_env(simulator(torch_python()), new_folder()))
    report = run.report()
    assert any(kernel["name"].startswith("triton_") for kernel in report["kernels"])
    assert report["summary"]["launches"] == run.ledger["launches"]
    assert_healthy(report)
    assert report_json("what-if", run.log)["model_error"] <= 0.02


def test_a_real_use_after_free_is_still_found_beside_them(run_case):
    case = run_case("healthy/graph_trees.py", "use-after-free")
    [found] = findings(case.report, "use_after_free")
    _, line = marked_line(case.script)
    assert found["title"] == f"A freed block is written at graph_trees.py:{line} in <module>"
