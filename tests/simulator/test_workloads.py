"""The workloads' known behaviour on the simulator, with no shim."""

from support import WORKLOADS, run_torch

SMALL_CARD = {"RIG_CAPACITY_MB": 1800}


def test_clean_loop_keeps_its_figures():
    run = run_torch(WORKLOADS / "clean_loop.py")
    assert run.stdout == "allocated=101630464 peak=296826368\n"
    assert [run.ledger[key] for key in ("allocations", "launches", "copies")] == [46, 5182, 331]


def test_fragment_oom_fits_a_small_card_only_with_expandable_segments():
    script = WORKLOADS / "fragment_oom.py"
    assert "torch.OutOfMemoryError" in run_torch(script, env=SMALL_CARD, status=1).stderr
    expandable = {**SMALL_CARD, "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    assert run_torch(script, env=expandable).stdout.startswith("finished")
