"""The Python package, run from the checkout against the built analyzer."""

import html
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (
    PROGRAMS,
    ROOT,
    TESTS,
    analyzer,
    compile_c,
    compile_cuda,
    new_folder,
    report_json,
    run,
    trace,
    venv,
)

PACKAGE = ROOT / "analyzer/python"
sys.path.insert(0, str(PACKAGE))
import memtrace  # noqa: E402

PROGRAM = TESTS / "programs/python_api.cu"
MIB = 1 << 20


def line_of(comment):
    lines = PROGRAM.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(comment))


@pytest.fixture(autouse=True)
def _built_analyzer(monkeypatch):
    monkeypatch.setenv("MEMTRACE_ANALYZE", str(analyzer()))


@pytest.fixture(scope="module")
def log():
    return trace(compile_cuda(PROGRAM, "-g")).log


@pytest.fixture(scope="module")
def nodes():
    """The folders of two ranks of one job."""
    return [trace(compile_cuda(PROGRAM, "-g"), env={"RANK": rank}).folder for rank in (0, 1)]


def with_extras(script, *arguments):
    python = venv("dask==2026.11.0", "distributed==2026.11.0", "matplotlib==3.11.2")
    env = {"PYTHONPATH": PACKAGE, "MEMTRACE_ANALYZE": analyzer(), "MPLBACKEND": "agg"}
    return run(python, "-c", script, *arguments, env=env).stdout


def test_a_report_is_the_json_report_typed(log):
    report = memtrace.analyze(log)
    leak = report.findings[0]

    assert report.data == report_json(log)
    assert (report.summary.steps, report.summary.complete) == (12, True)
    assert report.devices[0].peak_bytes == report.data["devices"][0]["peak_bytes"] > 0
    assert (leak.kind, leak.metrics["bytes_per_step"]) == ("leak", 8 * MIB)
    assert str(leak.site) == f"python_api.cu:{line_of('// leaks')} in main"
    assert pickle.loads(pickle.dumps(report)) == report


def test_options_reach_the_analyzer(log):
    report = memtrace.analyze(log, only=["leak"], settings={"leak.warning_bytes": "1G"})
    assert [(finding.kind, finding.severity) for finding in report.findings] == [("leak", "info")]
    assert memtrace.analyze(log, start="step:2", until="step:6").summary.allocations < 12


def test_only_takes_an_analyzer_and_leaves_the_grade(log, nodes):
    whole, chosen = memtrace.analyze(log), memtrace.analyze(log, only="lifetimes")
    assert "unused_allocation" in {finding.kind for finding in chosen.findings}
    assert "leak" not in {finding.kind for finding in chosen.findings}
    assert f"grade {whole.summary.grade} ({whole.summary.score})" in str(chosen)
    assert whole.devices[0].peak_in_use_bytes == (64 + 12 * 8) * MIB

    merged = memtrace.analyze_many(nodes, only="hotspot")
    assert {finding.kind for finding in merged.findings} == {"hotspot"}
    assert merged.summary == memtrace.analyze(*nodes).summary
    with pytest.raises(memtrace.MemtraceError, match="--only"):
        memtrace.merge(memtrace.analyze(node, only="hotspot") for node in nodes)


def test_settings_for_ranks_outlast_merging_and_printing(nodes):
    odd = trace(compile_c(PROGRAMS / "rank.c"), 100, env={"RANK": 2}).folder
    paths, settings = [nodes[1], odd], {"rank_outlier.min_bytes": "1T"}
    report = memtrace.analyze_many(paths, settings=settings)

    assert "rank_outlier" in str(memtrace.analyze_many(paths))
    assert report.summary == memtrace.analyze(*paths, settings=settings).summary
    assert "rank_outlier" not in str(report)


def test_a_check_that_could_not_look_raises(log):
    short = trace(compile_c(PROGRAMS / "rank.c"), 100).log
    for check, why in [
        (lambda: memtrace.check_leaks(log, "trun"), "occurs 0 times"),
        (lambda: memtrace.check_leaks(short), "no loop"),
        (lambda: memtrace.check_inefficient(short), "no kernel launches"),
    ]:
        with pytest.raises(memtrace.MemtraceError, match=why):
            check()


def test_a_log_may_be_named_like_an_option_or_a_command(log, monkeypatch):
    monkeypatch.chdir(folder := new_folder())
    for name in "diff", "--help":
        (folder / name).write_bytes(log.read_bytes())
        assert memtrace.analyze(name).summary.processes == 1


def test_errors_carry_the_analyzers_message(log):
    with pytest.raises(memtrace.MemtraceError, match=r"nowhere\.ndjson: No such file"):
        memtrace.analyze("nowhere.ndjson")
    with pytest.raises(memtrace.MemtraceError, match="did you mean `leaks`"):
        memtrace.get_analyzer_config("leakss")


def test_the_analyzers_answer_to_msmemscopes_names():
    assert {"leaks", "inefficient", "leak", "hotspot"} <= set(memtrace.list_analyzers())
    assert memtrace.get_analyzer_config("inefficient").settings["idle_threshold"].default == 3000
    assert "start_index" in memtrace.get_analyzer_config("leaks").settings


def test_check_leaks_finds_growth_or_what_outlives_two_marks(log):
    (growth,) = memtrace.check_leaks(log)
    (between,) = memtrace.check_leaks(log, "turn", start_index=3)

    assert (growth.kind, growth.count) == ("leak", 12)
    assert (between.kind, between.bytes, between.site) == ("range_leak", 8 * MIB, growth.site)


def test_check_inefficient_filters_by_size_and_kind(log):
    (unused,) = memtrace.check_inefficient(log, "32M", ["unused_allocation"])
    assert (unused.bytes, unused.site.line) == (64 * MIB, line_of("// never used"))
    assert memtrace.check_inefficient(log, mem_size=65 * MIB) == []


def test_a_report_prints_and_draws_itself(log):
    report = memtrace.analyze(log)
    assert f"python_api.cu:{line_of('// leaks')}" in str(report)
    assert "python_api.cu" in report.to_html()
    assert html.escape(report.to_html()) in report._repr_html_()


def test_the_plot_reaches_the_peak(log):
    script = """
import memtrace, sys
axes = memtrace.analyze(sys.argv[1]).plot()
axes.figure.savefig("memory.png")
print(max(max(line.get_ydata()) for line in axes.lines), axes.get_ylabel())
"""
    peak = report_json(log)["devices"][0]["peak_bytes"] / MIB
    assert with_extras(script, log).split() == [str(peak), "MiB"]


def test_analyze_many_gives_what_one_analysis_of_all_gives(nodes):
    together = memtrace.analyze(*nodes)
    with ThreadPoolExecutor() as executor:
        merged = memtrace.analyze_many(nodes, executor)

    assert merged.findings[0].ranks == [0, 1]
    assert (merged.summary, merged.findings) == (together.summary, together.findings)
    assert memtrace.analyze_many(nodes) == merged


def test_analyze_many_runs_on_a_dask_cluster(nodes):
    script = """
import memtrace, sys
from distributed import Client, LocalCluster
with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster:
    with Client(cluster) as client:
        report = memtrace.analyze_many(sys.argv[1:], client.get_executor(), only="leak")
print(report.summary.processes, [finding.ranks for finding in report.findings])
"""
    assert with_extras(script, *nodes).strip() == "2 [[0, 1]]"


def test_the_examples_in_the_manual_run(log, nodes, monkeypatch, capsys):
    monkeypatch.chdir(folder := new_folder())
    for name, target in {"run.ndjson": log, "node0": nodes[0], "node1": nodes[1]}.items():
        (folder / name).symlink_to(target)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)

    assert "leak python_api.cu:" in capsys.readouterr().out
    assert names["report"].summary.processes == 2


def test_a_device_lists_its_pools():
    (device,) = memtrace.analyze(ROOT / "tests/samples/version-1-pytorch.ndjson.gz").devices

    assert device.pools == [device.pool]
    assert (device.pool.framework, device.pool.memory) == ("pytorch", "device")
