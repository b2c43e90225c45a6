"""`out_of_memory`, `fragmentation`, `pool_inefficiency` and `show pools` on real PyTorch."""

import re

import pytest

from pools.cases import line_of
from support import analyze, findings, report_json

MIB = 1 << 20
FAMILY = ("out_of_memory", "fragmentation", "pool_inefficiency")


def test_the_fragmented_run_is_diagnosed(fragmented):
    report = fragmented.report()
    (oom,) = findings(report, "out_of_memory")
    (fragmentation,) = findings(report, "fragmentation")
    assert (oom["severity"], fragmentation["part_of"]) == ("critical", "out_of_memory")
    assert oom["metrics"]["cause"] == "fragmentation"
    assert findings(report, "leak") == []
    assert "recent.append" in fragmentation["source"]
    assert fragmentation["metrics"]["recommended_alloc_conf"] == "expandable_segments:True"
    assert fragmentation["metrics"]["largest_free_block_bytes"] < oom["bytes"]

    said = re.search(r"([\d.]+) MiB is reserved by PyTorch but unallocated", fragmented.stderr)
    parts = oom["metrics"]["parts"]
    assert parts["free_fragments"] / MIB == pytest.approx(float(said[1]), abs=0.01)
    assert sum(filter(None, parts.values())) == 1800 * MIB


def test_a_steady_loop_gets_nothing_from_this_family(tight):
    assert findings(tight["steady"].report(), *FAMILY) == []
    pool = tight["steady"].pool()
    assert pool["score"] > 85 and not pool["needs_attention"]


@pytest.mark.parametrize(
    ("name", "cause", "part"),
    [
        ("too_large", "demand", "tensors"),
        ("too_large=expandable_segments:True", "demand", "tensors"),
        ("leaking", "leak", "tensors"),
        ("leaking_fast", "leak", "tensors"),
        ("beside_another_process", "other_processes", "unrecorded"),
        ("limited", "limit", "tensors"),
        ("another_library", "cache", "cache"),
        ("held_by_a_graph", "graph_pools", "graph_pools"),
    ],
)
def test_each_cause_is_told_apart(tight, name, cause, part):
    report = tight[name].report()
    (oom,) = findings(report, "out_of_memory")
    parts = {key: size or 0 for key, size in oom["metrics"]["parts"].items()}
    assert (oom["severity"], oom["metrics"]["cause"]) == ("critical", cause)
    assert sum(parts.values()) == 1800 * MIB
    assert max(parts.keys() - {"free"}, key=parts.get) == part
    assert findings(report, "fragmentation") == []


def test_the_request_and_the_leak_are_named_by_line(tight):
    (oom,) = findings(tight["too_large"].report(), "out_of_memory")
    assert line_of("# fails: demand") in [frame["line"] for frame in oom["stack"]]
    assert oom["bytes"] == oom["metrics"]["holders"][0]["bytes"] == 1000 * MIB
    report = tight["leaking"].report()
    (oom,), (leak,) = findings(report, "out_of_memory"), findings(report, "leak")
    assert leak["site"]["label"] in oom["evidence"][0]
    (oom,) = findings(tight["leaking_fast"].report(), "out_of_memory")
    assert f"cases.py:{line_of('# holds: fast')} " in oom["evidence"][0]


@pytest.mark.parametrize("conf", ["", "=expandable_segments:True"])
def test_caught_failures_are_reported_as_survived(tight, conf):
    case = tight[f"finding_a_batch_size{conf}"]
    report = case.report()
    caught = findings(report, "out_of_memory")
    assert all(oom["metrics"]["survived"] for oom in caught)
    assert sum(oom["count"] for oom in caught) == case.stats["num_ooms"] > 0
    assert {finding["severity"] for finding in findings(report, *FAMILY)} == {"info"}


def test_retries_in_many_steps_are_a_warning_but_no_failure(tight):
    report = tight["outgrowing"].report()
    (finding,) = findings(report, *FAMILY)
    assert (finding["kind"], finding["severity"]) == ("fragmentation", "warning")
    assert finding["metrics"]["retries"] == tight["outgrowing"].stats["num_alloc_retries"]
    assert line_of("# outgrows") in [frame["line"] for frame in finding["stack"]]


def test_emptying_the_cache_in_a_loop_lowers_the_hit_rate(tight):
    (finding,) = findings(tight["flushing"].report(), *FAMILY)
    assert (finding["metrics"]["class"], finding["metrics"]["hit_rate"]) == ("low_hit_rate", 0)
    assert f"cases.py:{line_of('# flushes')}" in finding["suggestions"][0]
    pool = tight["flushing"].pool()
    assert pool["needs_attention"] and pool["flushes"] == 80 and pool["flush_time_ns"] > 0


def test_rounding_waste_is_measured(tight):
    (finding,) = findings(tight["rounded_up=roundup_power2_divisions:2"].report(), *FAMILY)
    assert (finding["metrics"]["class"], finding["bytes"]) == ("rounding", 5 * (96 - 65) * MIB)
    assert finding["peak_saving_bytes"] > 0


@pytest.mark.parametrize(
    "name", ["steady", "outgrowing", "leaking", "finding_a_batch_size=expandable_segments:True"]
)
def test_pool_figures_equal_pytorchs_own(tight, name):
    pool, stats = tight[name].pool(), tight[name].stats
    for ours, theirs in {
        "allocations": "allocation.all.allocated",
        "frees": "allocation.all.freed",
        "peak_allocated_bytes": "allocated_bytes.all.peak",
        "peak_reserved_bytes": "reserved_bytes.all.peak",
        "reserved_bytes": "reserved_bytes.all.current",
        "retries": "num_alloc_retries",
    }.items():
        assert pool[ours] == stats[theirs], ours
    if "expandable" not in name:
        assert pool["misses"] == stats["segment.all.allocated"]


def test_the_view_shows_the_pool_at_the_failure(fragmented):
    (pool,) = report_json("show", "pools", fragmented.log)["pools"]
    worst = pool["worst"]
    free = worst["fragment_bytes"] + worst["cache_bytes"]
    assert worst["allocated_bytes"] + free == worst["reserved_bytes"]
    assert sum(size["bytes"] for size in worst["free_block_sizes"]) == free
    assert len(pool["over_time"]) == 12 and pool["needs_attention"]
    assert "Free blocks at the failure" in analyze("show", "pools", fragmented.log).stdout
