"""The four workloads, from the shim to the report."""

from pytorch.harness import lines_of
from support import WORKLOADS, findings, trace_torch, warnings


def line_with(script, text):
    [number] = [n for n, line in enumerate(script.read_text().splitlines(), 1) if text in line]
    return str(script), number


def test_a_clean_loop_matches_the_driver_and_pytorch_and_has_no_warning():
    run = trace_torch(WORKLOADS / "clean_loop.py")
    report = run.report()
    summary, [device] = report["summary"], report["devices"]
    for count in ["allocations", "frees", "launches", "copies"]:
        assert summary[count] == run.ledger[count], count
    assert device["peak_bytes"] == run.ledger["peak_bytes"]
    pool = device["pool"]
    assert run.stdout.endswith(f" peak={pool['peak_allocated_bytes']}\n")
    assert (summary["steps"], summary["complete"]) == (20, True)
    assert warnings(report) == []


def test_the_kept_validation_loss_ranks_first(run_case):
    case = run_case(WORKLOADS / "leak_loss_list.py")
    case.assert_totals_match()
    first = case.report["findings"][0]
    assert first["kind"] == "leak"
    assert line_with(case.script, "val_losses.append") in lines_of(first)
    # Each graph, and the batch that it holds.
    assert first["metrics"]["bytes_per_step"] == 8410112 + 2101760
    assert "torch.no_grad()" in first["suggestions"][0]


def test_a_fragmented_pool_runs_out_of_memory_without_a_leak(run_case):
    case = run_case(WORKLOADS / "fragment_oom.py", env={"RIG_CAPACITY_MB": 1800}, status=1)
    case.assert_totals_match()
    assert [one.split(":")[0] for one in warnings(case.report)] == ["critical out_of_memory"]
    assert findings(case.report, "out_of_memory")[0]["metrics"]["cause"] == "fragmentation"
    assert findings(case.report, "fragmentation")[0]["part_of"] == "out_of_memory"
    assert findings(case.report, "leak") == []


def test_an_unused_and_an_idle_tensor_are_found(run_case):
    case = run_case(WORKLOADS / "idle_tensor.py")
    case.assert_totals_match()
    for kind, text in [("unused_allocation", "scratch = "), ("late_deallocation", "warmup = ")]:
        first = findings(case.report, kind)[0]
        assert line_with(case.script, text) in lines_of(first)
        assert first["severity"] == "warning"


FAILS_IN_BACKWARD = """
import torch
weights = torch.zeros(5 << 28, device="cuda", requires_grad=True)
for _ in range(2):
    try:
        weights[:8].sum().backward()
    except torch.OutOfMemoryError:
        print("caught")
weights[:8].sum().backward()
"""


def test_an_out_of_memory_error_in_backward_reaches_the_program():
    run = trace_torch("-c", FAILS_IN_BACKWARD, status=1)
    assert run.stdout == "caught\n" * 2
    assert "torch.OutOfMemoryError: CUDA out of memory" in run.stderr
    assert warnings(run.report())[0].startswith("critical out_of_memory")
