"""Ranks share findings, and `merge` equals analysing everything in one place."""

import pytest

from support import PROGRAMS, analyze, compile_c, findings, report_json, report_text, trace

RANKS = 6


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    """Two nodes' folders. Every rank but 1 and 4 runs with the leak fixed."""
    folders = [tmp_path_factory.mktemp("node") for _ in range(2)]
    for rank in range(RANKS):
        env = {
            "RANK": rank,
            "WORLD_SIZE": RANKS,
            "SLURM_JOB_ID": 77,
            "SLURM_STEP_ID": 0,
            "SLURM_PROCID": rank,
        }
        arguments = [] if rank in (1, 4) else ["fixed"]
        trace(compile_c(PROGRAMS / "faults/leak.c"), *arguments, env=env, folder=folders[rank // 3])
    return folders


def test_a_shared_finding_is_shown_once_and_the_odd_ranks_are_named(nodes):
    report = report_json(*nodes)

    assert [device["rank"] for device in report["devices"]] == list(range(RANKS))
    assert [leak["ranks"] for leak in findings(report, "leak")] == [[1, 4]]
    outliers = findings(report, "rank_outlier")
    assert [(f["ranks"], f["metrics"]["class"]) for f in outliers] == [
        ([1], "growth"),
        ([4], "growth"),
    ]
    assert outliers[0]["site"] == findings(report, "leak")[0]["site"]
    assert "ranks 1, 4" in report_text(*nodes)
    assert findings(report_json(*nodes, "--rank", 2), "leak", "rank_outlier") == []


def test_merging_the_nodes_reports_equals_one_analysis(nodes, tmp_path):
    parts = [tmp_path / f"{index}.json" for index in range(2)]
    for node, part in zip(nodes, parts, strict=True):
        analyze(node, "--format", "json", "-o", part)

    assert report_json("merge", *reversed(parts)) == report_json(*nodes)
    analyze("merge", *parts, "--fail-on", "leak", status=1)
    assert "would count twice" in analyze("merge", parts[0], parts[0], status=2).stderr


def test_merge_refuses_what_is_no_report(leaky):
    assert "not a report" in analyze("merge", leaky.log, status=2).stderr


def test_merge_heeds_suppressions_and_refuses_a_setting_that_comes_too_late(nodes, tmp_path):
    parts = [tmp_path / f"{index}.json" for index in range(2)]
    for node, part in zip(nodes, parts, strict=True):
        analyze(node, "--format", "json", "-o", part)
    config = tmp_path / "memtrace.toml"
    config.write_text('[leak]\nmin_steps = 6\n[[suppress]]\nkind = "leak"\nframe = "leak.c:9"\n')

    done = analyze("merge", *parts, "--config", config, "--fail-on", "leak")
    assert "suppressed 2 findings" in done.stdout and "settings of leak" in done.stderr
    merged, direct = (report_json(*it, "--config", config) for it in (["merge", *parts], nodes))
    assert merged["summary"] == direct["summary"]

    assert "no effect" in analyze("merge", *parts, "--set", "leak.min_steps=6", status=2).stderr
    analyze("merge", *parts, "--set", "rank_outlier.min_bytes=1T", "--fail-on", "rank_outlier")


def test_a_fix_that_merge_suppresses_leaves_no_saving_that_includes_it(tmp_path):
    part, config = tmp_path / "report.json", tmp_path / "memtrace.toml"
    analyze(trace(compile_c(PROGRAMS / "faults/two_faults.c")).log, "--format", "json", "-o", part)
    whole = report_json("merge", part)
    config.write_text(f'[[suppress]]\nkind = "{whole["findings"][0]["kind"]}"\n')

    assert whole["summary"]["top_fixes"]
    assert report_json("merge", part, "--config", config)["summary"]["top_fixes"] is None
