"""An address in a copy or a launch is not always a use of the block that has or had it."""

import pytest

from support import PROGRAMS, compile_c, compile_hip, findings, trace, warnings

FAULTS = PROGRAMS / "faults"


@pytest.mark.parametrize("flags", [[], ["-DMANAGED"]], ids=["device", "managed"])
@pytest.mark.parametrize("build", [compile_c, compile_hip])
def test_a_copy_at_a_freed_address_is_a_fault_unless_the_host_has_it_now(build, flags):
    program = build(FAULTS / "reused_address.c", *flags)
    found = findings(trace(program).report(), "use_after_free")
    assert sorted(finding["metrics"]["class"] for finding in found) == ["read", "write"]
    assert warnings(trace(program, "reused").report()) == []


def report_on(case):
    return trace(compile_c(FAULTS / "stale_words.c"), case).report()


@pytest.mark.parametrize(
    "case",
    [
        "left_over",
        "older_than_the_memory",
        "half_an_address_beside_a_count",
        "padding_that_changes",
    ],
)
def test_a_stale_word_hides_no_unused_block(case):
    [unused] = findings(report_on(case), "unused_allocation")
    assert unused["count"] == 1 and unused["bytes"] >= 256 << 20
    assert case in [frame["function"] for frame in unused["stack"]]


@pytest.mark.parametrize(
    "case",
    [
        "steady_loop",
        "loop_that_launches_between_blocks",
        "passed_beside_a_stale_copy",
        "written_first",
        "odd_offset",
        "odd_offset_where_a_null_was",
    ],
)
def test_a_real_use_is_not_taken_for_a_stale_word(case):
    report = report_on(case)
    for kind in ("unused_allocation", "late_deallocation"):
        assert [it for it in findings(report, kind) if it["bytes"] >= 256 << 20] == []
