"""CUDA graphs."""

import pytest

from hooks.checks import MIB, SOURCES, assert_equals_ledger, fields, of_type, shown, traced
from support import compile_c, findings, trace, warnings


def test_captured_work_counts_at_each_launch_and_its_memory_is_in_use():
    run = traced("graph_capture.c")
    report = assert_equals_ledger(run)
    assert (report["summary"]["launches"], report["summary"]["copies"]) == (1 + 5 * 2, 5)
    assert fields(run, "launch", captured=False) == [(True,), (True,), (False,)]
    assert fields(run, "capture", open=False) == [(True,), (False,)]
    assert "event_record" not in {order.get("op") for order in of_type(run, "order")}
    assert fields(run, "graph", copies=[], sets=0, blind=False, destroyed=False) == [
        ([["on_device", MIB]], 1, False, False),
        ([], 0, False, True),
    ]
    assert findings(report, "unused_allocation") == []
    assert warnings(report) == []


def test_with_only_memory_events_a_graph_still_takes_its_memory():
    run = traced("graph_capture.c", MEMTRACE_EVENTS="memory")
    tags = {record["e"] for record in run.records()}
    assert not tags & {"launch", "copy", "set", "order", "graph", "graph_launch", "kernel"}
    assert "capture" in tags
    (device,) = run.report()["devices"]
    assert run.ledger["devices"][0].items() <= device.items()


@pytest.mark.parametrize("cuda", [12, 13])
def test_each_change_to_a_graph_is_logged_before_its_next_launch(cuda):
    run = traced("graph_updates.c", cuda=cuda)
    assert_equals_ledger(run)

    def at(name, *offsets):
        return {shown(run, name, offset) for offset in offsets}

    graphs = fields(run, "graph", kernels=[], copies=[], ptrs=[])
    assert [(len(kernels), copies[0][1], set(ptrs)) for kernels, copies, ptrs in graphs] == [
        (1, 100, at("a", 0, 512, 1024)),
        (1, 200, at("a", 1024) | at("b", 0, 8, 512)),
        (1, 100, at("c", 0, 512, 1024)),
        (0, 100, at("c", 0, 512, 1024)),
        (1, 100, at("a", 0) | at("c", 0, 512, 1024)),
    ]


@pytest.mark.parametrize("part", ["whole", "node"])
def test_a_child_graph_that_is_updated_again_and_again_does_not_grow(part):
    # The header does not say whether a driver takes a child's node, so the simulator refuses one.
    lenient = compile_c("int cuGraphExecKernelNodeSetParams_v2(void) { return 0; }", "-shared")
    run = trace(compile_c(SOURCES / "child_graph_updates.c"), part, preload=[lenient])
    assert assert_equals_ledger(run)["summary"]["launches"] == 200
    a, b = shown(run, "a"), shown(run, "b")
    # Which of a child's nodes had an address is not kept, so an old one stays.
    expected = [[a], [b]] * 100 if part == "whole" else [[a]] + [sorted([a, b])] * 199
    graphs = fields(run, "graph", kernels=[], ptrs=[])
    assert [(len(kernels), ptrs) for kernels, ptrs in graphs] == [(1, it) for it in expected]


def test_memory_that_a_graph_allocates_can_leak_at_the_line_that_added_its_node():
    run = traced("graph_memory.c")
    report = assert_equals_ledger(run)
    assert fields(run, "free", implied=False) == [(True,), (False,), (False,)]

    (leak,) = findings(report, "leak")
    lines = (SOURCES / "graph_memory.c").read_text().splitlines()
    assert leak["bytes"] == 20 * 8 * MIB
    assert lines[leak["stack"][0]["line"] - 1].endswith("// LEAK")
