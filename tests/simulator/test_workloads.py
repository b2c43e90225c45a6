"""The workloads' known behaviour on the simulator, with no shim."""

from support import WORKLOADS, run_torch


def test_clean_loop_keeps_its_figures():
    run = run_torch(WORKLOADS / "clean_loop.py")
    assert run.stdout == "allocated=101630464 peak=296826368\n"
    assert [run.ledger[key] for key in ("allocations", "launches", "copies")] == [46, 5182, 331]
