"""Device time against the simulator's clock: 1 µs a block, and a fixed rate for each route."""

import pytest

from device.helpers import line_of, lines_in, program, show
from support import analyze, findings, trace

# The API gives an elapsed time as a 32-bit float of milliseconds.
EXACT = {"rel": 1e-6, "abs": 1}


@pytest.fixture(scope="module")
def timed(api):
    return trace(program("timed.c", api), env={"MEMTRACE_GPU_TIME": 1, "RIG_DEVICES": 2})


@pytest.fixture(scope="module")
def untimed(api):
    return trace(program("timed.c", api), env={"RIG_DEVICES": 2})


def test_kernel_times_equal_the_clock(timed):
    wide, narrow = show("hotspots", timed.log)["kernels"]
    assert (wide["name"], wide["launches"], wide["block"]) == ("wide", 4, [256, 1, 1])
    times = [wide[key] for key in ("gpu_time_ns", "mean_ns", "min_ns", "max_ns")]
    assert times == pytest.approx([1_000_000, 250_000, 100_000, 400_000], **EXACT)
    assert lines_in(wide["stacks"][0]["stack"], "timed.c") == [line_of("timed.c", "launches wide")]
    assert (narrow["launches"], narrow["timed_calls"]) == (5, 1)
    assert narrow["gpu_time_ns"] == pytest.approx(7000, **EXACT)


def test_a_graph_is_timed_as_a_whole(timed):
    [graph] = show("hotspots", timed.log)["graphs"]
    assert (graph["calls"], graph["gpu_time_ns"]) == (2, pytest.approx(100_000, **EXACT))


def test_a_scope_gets_its_device_time(timed):
    [scope] = show("hotspots", timed.log)["scopes"]
    assert (scope["path"], scope["calls"]) == (["solve"], 4)
    assert scope["gpu_time_ns"] == pytest.approx(1_000_000, **EXACT)
    assert scope["api_time_ns"] > 0 and scope["mean_queue_ns"] is not None


def test_a_device_is_busy_for_the_sum_of_its_work(timed):
    device = next(row for row in timed.report()["devices"] if row["device"] == 0)
    copies = 3 * 800_000 + 200_000 + 100_000 + 4000 + 30_000
    assert device["busy_ns"] == pytest.approx(1_107_000 + copies, rel=0.01)
    assert 0 < device["utilisation"] <= 1


def test_kernels_have_their_occupancy(timed):
    wide, narrow = show("hotspots", timed.log)["kernels"]
    assert wide["registers"] > 0
    assert narrow["occupancy"]["fraction"] <= wide["occupancy"]["fraction"] <= 1


def test_bandwidths_equal_the_clock(timed):
    view = show("transfers", timed.log)
    rows = {(row["direction"], row["memory"]): row for row in view["directions"]}
    assert {way: (row["calls"], row["bytes"]) for way, row in rows.items()} == {
        ("host to device", "pageable"): (3, 24_000_000),
        ("host to device", "pinned"): (1, 5_000_000),
        ("device to host", "pinned"): (1, 2_500_000),
        ("within a device", None): (1, 4_000_000),
        ("between devices", None): (1, 6_000_000),
    }
    rates = [row["bytes_per_second"] / 1e9 for row in view["directions"]]
    assert rates == pytest.approx([10, 200, 25, 1000, 25], rel=1e-3)
    assert [(pair["from"], pair["to"]) for pair in view["device_pairs"]] == [(0, 1)]
    assert sum(row["calls"] for row in rows.values()) == timed.ledger["copies"]


def test_a_pageable_copy_is_set_against_the_pinned_ones(timed):
    [slow] = findings(timed.report(), "slow_transfer")
    assert lines_in(slow["stack"], "timed.c") == [line_of("timed.c", "copies pageable")]
    assert "10.0 GB/s" in slow["evidence"][0] and "25.0 GB/s" in slow["evidence"][1]


def test_launch_time_is_not_passed_off_as_device_time(untimed):
    hotspots, transfers = show("hotspots", untimed.log), show("transfers", untimed.log)
    rows = [
        *hotspots["kernels"],
        *hotspots["graphs"],
        *hotspots["scopes"],
        *transfers["directions"],
    ]
    assert {(row["gpu_time_ns"], row["max_ns"], row["mean_queue_ns"]) for row in rows} == {
        (None, None, None)
    }
    assert {row["bytes_per_second"] for row in transfers["directions"]} == {None}
    assert {row["busy_ns"] for row in hotspots["devices"]} == {None}
    for view in ("hotspots", "transfers"):
        hint = "MEMTRACE_GPU_TIME=1 memtrace-analyze record -- "
        assert hint in analyze("show", view, untimed.log).stdout


def test_an_empty_view_says_what_would_fill_it(api):
    run = trace(program("habits.c", api), "pinned", env={"MEMTRACE_EVENTS": "memory"})
    for view in ("hotspots", "transfers"):
        assert "MEMTRACE_EVENTS=all " in analyze("show", view, run.log).stdout
