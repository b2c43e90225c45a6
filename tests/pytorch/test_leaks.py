"""Leaks as people write them: each names its line, and a fix that fits."""

import shutil

import pytest

from pytorch.harness import CASES, MIB, lines_of, marked_line
from support import findings, new_folder, warnings


def site_of(finding):
    frame = finding["site"]["frame"]
    return frame["file"], frame["line"]


@pytest.mark.parametrize(
    ("script", "kind", "bytes_per_step", "fix"),
    [
        ("summed_loss", "leak", 8 * MIB, "`torch.no_grad()`"),
        ("outputs_kept", "leak", 4 * MIB, "`.detach().cpu()`"),
        ("forward_hook", "leak", 4 * MIB, "forward hook"),
        ("cat_in_loop", "growth_trend", 4 * MIB, "`torch.cat`"),
        ("inference", "leak", None, "`.detach().cpu()`"),
        ("gathered", "leak", 4 * MIB, "`.detach().cpu()`"),
        ("deep_graph", "leak", 6.5 * MIB, "autograd graph"),
        ("pinned", "leak", 4 * MIB, "power of two"),
        ("once_an_epoch", "leak", 16 * MIB / 30, "copy of the weights"),
        ("reference_cycle", "collector_delay", None, "reference cycle"),
    ],
)
def test_the_one_warning_is_at_the_allocating_line(run_case, script, kind, bytes_per_step, fix):
    case = run_case(f"leaks/{script}.py")
    case.assert_totals_match()
    first = case.report["findings"][0]
    assert len(warnings(case.report)) == 1, case.text
    assert (first["kind"], site_of(first)) == (kind, marked_line(case.script))
    assert fix in first["suggestions"][0]
    if bytes_per_step:
        assert first["metrics"]["bytes_per_step"] == pytest.approx(bytes_per_step, rel=0.05)


def test_two_leaks_in_a_package_under_one_line_are_two_findings(run_case):
    packages = new_folder() / "site-packages"
    packages.mkdir()
    package = packages / "leaky_package.py"
    shutil.copy(CASES / "package" / package.name, package)
    case = run_case("leaks/in_package.py", path=[packages])
    case.assert_totals_match()
    leaks = findings(case.report, "leak")
    assert [(site_of(leak), leak["module_class"], leak["scopes"]) for leak in leaks] == [
        (marked_line(package, "first"), "Memory", ["train", "remember"]),
        (marked_line(package, "second"), "Tracker", ["train"]),
    ]
    for leak in leaks:
        caller = leak["site"]["called_from"]
        assert (caller["file"], caller["line"]) == marked_line(case.script, "caller")


def test_a_leak_in_backward_shows_its_node_and_the_line_that_called_backward(run_case):
    case = run_case("leaks/gradients_kept.py")
    [leak] = [one for one in findings(case.report, "leak") if one["severity"] != "info"]
    assert leak["site"]["node"] == "AddmmBackward0"
    assert marked_line(case.script) in lines_of(leak)
    assert "gradient" in leak["suggestions"][0]


def test_a_leak_in_a_server_is_found(run_case):
    case = run_case("other/server.py", "leak", status=-15)
    case.assert_totals_match()
    first = case.report["findings"][0]
    assert (first["kind"], site_of(first)) == ("leak", marked_line(case.script))
    assert len(warnings(case.report)) == 1, case.text
