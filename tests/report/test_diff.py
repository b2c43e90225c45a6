"""`diff` pairs sites across edits and rebuilds."""

import pytest

from support import PROGRAMS, compile_c, report_json, report_text, trace

MIB = 1 << 20
PROGRAM = """
#include "faults.h"
int main(void) {{
    start_gpu();{prologue}
    ALLOCATE(weights, 64);
    ALLOCATE(state, {state});
    for (int step = 0; step < 20; step++) {{
        ALLOCATE(result, 8);
        use(weights), use(state), use(result);
        {cleanup}
    }}
}}
"""


def traced(strip, prologue="", state=32, cleanup=""):
    source = PROGRAM.format(prologue=prologue, state=state, cleanup=cleanup)
    return trace(compile_c(source, f"-I{PROGRAMS / 'faults'}", strip=strip)).log


def kinds(findings):
    return [finding["kind"] for finding in findings if finding["severity"] != "info"]


@pytest.mark.parametrize("strip", [False, True], ids=["lines", "stripped"])
def test_shifted_lines_are_the_same_sites(strip):
    # The new allocation takes the line that `weights` had.
    old, new = traced(strip), traced(strip, prologue="\nWORK(5);", state=48)
    diff = report_json("diff", old, new)

    changes = [(site["old"] is None, site["allocated_bytes"]["change"]) for site in diff["sites"]]
    assert changes == [(False, 16 * MIB), (True, 5 * MIB)]
    assert diff["peak_bytes"]["change"] == 16 * MIB
    assert kinds(diff["findings"]["new"]) == kinds(diff["findings"]["gone"]) == []
    assert kinds(kept["new"] for kept in diff["findings"]["kept"]) == ["leak"]


def test_a_fixed_leak_is_gone_and_a_planted_one_is_new():
    leaky, fixed = traced(False), traced(False, prologue="\n\n\n", cleanup="cuMemFree(result);")
    diff = report_json("diff", leaky, fixed)

    assert kinds(diff["findings"]["gone"]) == ["leak"]
    assert diff["peak_bytes"] == {"old": 256 * MIB, "new": 104 * MIB, "change": -152 * MIB}
    assert diff["growth_bytes"]["old"] > diff["growth_bytes"]["new"] == 0
    assert kinds(report_json("diff", fixed, leaky)["findings"]["new"]) == ["leak"]
    assert "program.c:11 in main (was program.c:8 in main)" in report_text("diff", leaky, fixed)


def test_two_runs_of_one_program_do_not_differ(leaky):
    assert report_json("diff", leaky.log, trace(*leaky.command).log)["sites"] == []
