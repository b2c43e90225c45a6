"""`show peak`, `show steps` and `show scopes`, on a script whose memory is known."""

import pytest

from pytorch.harness import HERE, MIB, marked_line
from support import analyze, compile_c

WEIGHTS = 2 * 4 * 1024 * 4096


@pytest.fixture(scope="module")
def case(run_case):
    nccl = compile_c(HERE / "stand_in/nccl.c", "-shared", name="libnccl.so.2")
    return run_case("other/categories.py", str(nccl), env={"MEMTRACE_GPU_TIME": 1})


def by_category(peak):
    return {one["category"]: one["bytes"] for one in peak["categories"]}


def test_the_peak_adds_up_by_category_and_by_line(case):
    [peak], [stats] = case.show("peak")["devices"], case.load("stats.json")
    found = by_category(peak)
    assert peak["step"] == 5
    assert peak["in_use_bytes"] == stats["allocated_bytes.all.peak"] + 50 * MIB
    assert sum(found.values()) == peak["total_bytes"] == case.load("ledger.json")["peak_bytes"]
    assert sum(line["bytes"] for line in peak["lines"]) == peak["in_use_bytes"]
    assert peak["libraries"] == [{"library": "nccl", "bytes": 50 * MIB}]
    assert found["parameters"] == found["gradients"] == found["optimizer_state"] / 2 == WEIGHTS
    assert found["inputs"] == 64 * MIB
    assert found["other"] == pytest.approx(3 * MIB, abs=1024)
    assert found["activations"] == pytest.approx(256 * MIB, abs=1024)
    assert found["temporaries"] >= 512 * MIB
    assert found["workspace"] >= 32 * MIB


def test_each_category_is_under_its_line(case):
    [peak] = case.show("peak")["devices"]
    found = {
        (site["category"], line["frame"]["line"])
        for line in peak["lines"]
        for site in line["sites"]
        if site["bytes"] >= MIB
    }
    for name in ["parameters", "gradients", "optimizer_state", "activations", "inputs", "other"]:
        assert {line for category, line in found if category == name} == {
            marked_line(case.script, name)[1]
        }


def test_a_steps_own_peak(case):
    [steps] = case.show("steps")["devices"]
    [peak] = case.show("peak", "--step", 3)["devices"]
    assert (peak["step"], by_category(peak)["inputs"]) == (3, 16 * MIB)
    assert peak["in_use_bytes"] == steps["steps"][2]["peak_bytes"]
    error = analyze("show", "peak", case.log, "--step", 9, status=2).stderr
    assert "there is no step 9: the log has steps 1 to 8" in error


def test_steps_add_up_and_differ_by_site(case):
    [device], [stats] = case.show("steps", "--compare", "4,5")["devices"], case.load("stats.json")
    steps = device["steps"]
    assert [step["step"] for step in steps] == list(range(1, 9))
    assert sum(step["allocations"] for step in steps) == stats["allocation.all.allocated"] + 1
    assert max(step["peak_bytes"] for step in steps) == stats["allocated_bytes.all.peak"] + 50 * MIB
    assert sum(step["change_bytes"] for step in steps) == steps[-1]["end_bytes"]
    sites = {one["site"]["frame"]["line"]: one for one in device["comparison"]["sites"]}
    inputs = sites[marked_line(case.script, "inputs")[1]]
    # The pool does not split off a remainder of 1 MiB or less.
    assert inputs["allocated_bytes"] == pytest.approx([16 * MIB, 64 * MIB], abs=MIB)


def test_scopes_form_a_tree_with_memory_and_device_time(case):
    [process] = case.show("scopes")["processes"]
    [train] = process["scopes"]
    inner = {scope["name"]: scope for scope in train["children"]}
    step = inner["Optimizer.step#Adam.step"]
    assert set(inner) == {"forward", "backward", step["name"], "Optimizer.zero_grad#Adam.zero_grad"}
    assert [scope["name"] for scope in inner["forward"]["children"]] == ["model"]
    assert {scope["calls"] for scope in [train, *inner.values()]} == {8}
    assert step["kept_bytes"] == 2 * WEIGHTS
    assert train["launches"] == case.report["summary"]["launches"] - 1
    for figure in ["launches", "launch_time_ns", "gpu_time_ns", "time_ns", "allocated_bytes"]:
        assert 0 < inner["backward"][figure] < train[figure]
        assert sum(scope[figure] for scope in inner.values()) <= train[figure]
    assert inner["backward"]["queue_latency_ns"] is not None


def test_a_log_over_its_budget_still_has_its_peak_and_its_last_steps(run_case):
    case = run_case("other/early_peak.py", env={"MEMTRACE_MAX_SIZE": "1M"})
    case.assert_totals_match()
    [peak], [stats] = case.show("peak")["devices"], case.load("stats.json")
    found = by_category(peak)
    assert peak["time_ns"] < peak["detail_from_ns"]
    assert peak["in_use_bytes"] == stats["allocated_bytes.all.peak"]
    assert peak["total_bytes"] == stats["reserved_bytes.all.peak"]
    assert found["parameters"] == found["optimizer_state"] / 2 == WEIGHTS
    assert found["inputs"] == 64 * MIB

    steps = case.show("steps")["devices"][0]["steps"]
    assert 3 < steps[0]["step"] < steps[-1]["step"] == 300
    assert len({(step["allocations"], step["peak_bytes"]) for step in steps}) == 1


def test_a_plain_tensor_with_a_gradient_is_a_parameter(run_case):
    [peak] = run_case("healthy/own_update.py").show("peak")["devices"]
    assert by_category(peak)["parameters"] == 16 * MIB
