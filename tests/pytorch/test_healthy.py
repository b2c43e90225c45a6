"""Healthy programs get no warning, the right count of steps, and PyTorch's own totals."""

import pytest

from pytorch.harness import transformers
from support import findings, warnings


@pytest.mark.parametrize(
    ("script", "steps"),
    [
        ("accumulation", 10),
        ("bounded_cache", 40),
        ("checkpointing", 12),
        ("cuda_graphs", 23),
        ("data_loader", 16),
        ("evaluation", 32),
        ("gan", 14),
        ("kv_cache", 10),
        ("mixed_precision", 16),
        ("own_update", 12),
        ("rising_batches", 19),
        ("varying_batches", 40),
    ],
)
def test_no_warning(run_case, script, steps):
    case = run_case(f"healthy/{script}.py")
    case.assert_totals_match()
    assert warnings(case.report) == [], case.text
    assert findings(case.report, "leak") == []
    summary = case.report["summary"]
    assert (summary["steps"], summary["processes"], summary["complete"]) == (steps, 1, True)


def test_the_layers_of_one_pass_are_not_steps(run_case):
    report = run_case("other/one_pass.py").report
    assert report["summary"]["steps"] == 1
    assert warnings(report) == []


def test_a_server_that_fills_the_card_and_is_ended_by_sigterm(run_case):
    case = run_case("other/server.py", status=-15)
    case.assert_totals_match()
    [device] = case.report["devices"]
    assert device["peak_bytes"] > 0.89 * device["capacity_bytes"]
    assert warnings(case.report) == [], case.text


def test_gpt2_from_transformers(run_case):
    case = run_case("other/gpt2.py", path=[transformers()])
    case.assert_totals_match()
    assert warnings(case.report) == [], case.text
    [peak] = case.show("peak")["devices"]
    found = {one["category"]: one["bytes"] for one in peak["categories"]}
    for category, expected in case.load("sizes.json").items():
        assert found[category] == pytest.approx(expected, rel=0.02), category
