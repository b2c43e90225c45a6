"""Applies the fix that a finding suggests, runs the program again, and checks the prediction."""

import pytest

from support import PROGRAMS, compile_c, findings, run, run_torch, trace, trace_torch

FAULTS = PROGRAMS / "faults"
MIB = 1 << 20


def finding_at_the_fault(report, kind, source):
    lines = source.read_text().splitlines()
    [line] = [number for number, text in enumerate(lines, 1) if text.endswith(" fault")]
    [finding] = [f for f in findings(report, kind) if f["site"]["frame"]["line"] == line]
    assert finding["source"] == lines[line - 1].strip()
    return finding


@pytest.mark.parametrize(
    ("name", "kind", "severity", "fall_mib"),
    [
        ("leak", "leak", "warning", 152),
        ("early", "early_allocation", "warning", 200),
        ("late", "late_deallocation", "warning", 200),
        ("second_peak", "late_deallocation", "warning", 80),
        ("unused", "unused_allocation", "warning", 150),
        ("idle", "temporary_idleness", "warning", 120),
        ("redundant", "redundant_allocation", "warning", 128),
        ("spike", "memory_spike", "info", 600),
    ],
)
def test_the_peak_of_a_c_program_falls_by_what_was_predicted(name, kind, severity, fall_mib):
    source = FAULTS / f"{name}.c"
    faulty, fixed = trace(compile_c(source)), trace(compile_c(source), "fixed")
    finding = finding_at_the_fault(faulty.report(), kind, source)

    assert faulty.ledger["peak_bytes"] - fixed.ledger["peak_bytes"] == fall_mib * MIB
    assert (finding["severity"], finding["peak_saving_bytes"]) == (severity, fall_mib * MIB)
    assert fixed.report()["summary"]["score"] == 100


@pytest.mark.parametrize(
    ("name", "kind"),
    [("kept_graph", "leak"), ("spent_tensor", "late_deallocation"), ("cycle", "collector_delay")],
)
def test_the_peak_of_a_pytorch_script_falls_by_what_was_predicted(name, kind):
    source = FAULTS / f"{name}.py"
    faulty, fixed = trace_torch(source), run_torch(source, "fixed")
    finding = finding_at_the_fault(faulty.report(), kind, source)

    assert finding["severity"] == "warning"
    fall = int(faulty.stdout) - int(fixed.stdout)
    assert finding["peak_saving_bytes"] == pytest.approx(fall, rel=0.02)


def test_the_top_fixes_together_save_less_than_their_sum():
    program = compile_c(FAULTS / "two_faults.c")
    faulty, fixed = trace(program), run(program, "fixed")
    report = faulty.report()

    each = [f["peak_saving_bytes"] for f in findings(report, "late_deallocation")]
    assert each == [150 * MIB, 100 * MIB]
    fall = faulty.ledger["peak_bytes"] - fixed.ledger["peak_bytes"]
    assert fall == 170 * MIB
    assert report["summary"]["top_fixes"] == {"fixes": 2, "peak_saving_bytes": fall}
    assert [r["peak_saving_bytes"] for r in report["recommendations"]] == each
