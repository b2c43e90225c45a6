"""The Fragmentation family on programs with no framework pool."""

import pytest

from pools.cases import PROGRAM, line_of
from support import compile_c, findings, report_json, trace

SOURCE = PROGRAM.with_name("driver.c")
MIB = 1 << 20


def traced(name, status=0):
    return trace(compile_c(SOURCE, "-g"), name, env={"RIG_CAPACITY_MB": 1000}, status=status)


def lines(finding):
    return [frame["line"] for frame in finding["stack"]]


def test_a_failed_allocation_names_the_request_and_the_holder():
    (oom,) = findings(traced("die", status=1).report(), "out_of_memory")
    assert (oom["severity"], oom["bytes"]) == ("critical", 400 * MIB)
    assert line_of("// fails", SOURCE) in lines(oom)
    metrics = oom["metrics"]
    assert metrics["cause"] == "demand" and metrics["parts"]["tensors"] is None
    assert metrics["holders"][0]["bytes"] == metrics["parts"]["outside_pool"] == 700 * MIB
    assert sum(filter(None, metrics["parts"].values())) == 1000 * MIB


def test_a_request_that_a_retry_satisfied_is_no_failure():
    assert findings(traced("retry").report(), "out_of_memory") == []


def test_falling_back_to_a_smaller_size_is_surviving():
    report = traced("halve").report()
    (oom,) = findings(report, "out_of_memory")
    assert (oom["count"], oom["metrics"]["survived"], oom["severity"]) == (2, True, "info")


def test_the_loss_to_whole_pages_is_estimated_and_the_rest_is_not_measured():
    report = traced("pages").report()
    (lost,) = findings(report, "fragmentation")
    assert (lost["severity"], lost["bytes"]) == ("info", 40 * (2 * MIB - 4096))
    assert line_of("// fills", SOURCE) in lines(lost)
    assert any("fragmentation" in gap["what"] for gap in report["not_measured"])
    assert findings(traced("whole_pages").report(), "fragmentation") == []


def test_a_release_threshold_that_empties_the_drivers_pool_at_every_step():
    (finding,) = findings(traced("releasing").report(), "pool_inefficiency")
    assert (finding["metrics"]["class"], finding["count"]) == ("release_threshold", 19)
    assert line_of("// refills", SOURCE) in lines(finding)
    assert findings(traced("keeping").report(), "pool_inefficiency") == []


@pytest.mark.parametrize("figure", ["hits", "hit_rate", "fragmentation", "score"])
def test_pool_figures_are_null_with_no_pool(figure):
    (pool,) = report_json("show", "pools", traced("whole_pages").log)["pools"]
    assert (pool["allocations"], pool["mean_allocation_bytes"], pool[figure]) == (40, 4 * MIB, None)
