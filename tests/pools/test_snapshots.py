"""Snapshots that real PyTorch wrote, against its own statistics."""

import json
import pickle

import pytest

from pools.cases import line_of
from support import analyze, findings, report_json


@pytest.fixture(params=["snapshots", "snapshots=expandable_segments:True"])
def case(request, tight):
    return tight[request.param]


def written(case, suffix):
    return case.folder / f"{case.stats['pid']}{suffix}"


def test_a_history_that_starts_late_gives_pytorchs_totals(case):
    report = report_json(written(case, ".pickle"))
    assert report["devices"][0]["pool"] == {
        "framework": "pytorch",
        "memory": "device",
        "allocations": case.stats["allocation.all.allocated"],
        "frees": case.stats["allocation.all.freed"],
        "allocated_bytes": case.stats["allocated_bytes.all.current"],
        "reserved_bytes": case.stats["reserved_bytes.all.current"],
        "peak_allocated_bytes": case.stats["allocated_bytes.all.peak"],
        "peak_reserved_bytes": case.stats["reserved_bytes.all.peak"],
    }
    assert report["summary"]["steps"] == 12


def test_a_history_gives_its_leak_and_its_failure(case):
    report = report_json(written(case, ".pickle"))
    for kind, comment in [("leak", "# holds: snapshot"), ("out_of_memory", "# fails: snapshot")]:
        (finding,) = findings(report, kind)
        assert line_of(comment) in [frame["line"] for frame in finding["stack"]]
    assert sum(filter(None, finding["metrics"]["parts"].values())) == 1800 << 20


def test_what_if_reads_a_snapshot(case):
    answer = report_json("what-if", written(case, ".pickle"), "--capacity", "4G")
    assert answer["model_error"] <= 0.05 and answer["fits"] is True


def test_with_no_history_the_totals_hold_and_the_rest_is_not_measured(case):
    report = report_json(written(case, "-bare.pickle"))
    stats, pool = json.loads(written(case, "-bare.json").read_text()), report["devices"][0]["pool"]
    assert pool["allocated_bytes"] == stats["allocated_bytes.all.current"]
    assert pool["reserved_bytes"] == stats["reserved_bytes.all.current"]
    assert any("_record_memory_history" in gap["why"] for gap in report["not_measured"])


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_every_binary_protocol_reads_the_same(tight, tmp_path, protocol):
    original = written(tight["snapshots"], ".pickle")
    (tmp_path / "again").write_bytes(pickle.dumps(pickle.loads(original.read_bytes()), protocol))
    assert report_json(tmp_path / "again")["devices"] == report_json(original)["devices"]


def test_a_pickle_is_never_run(tmp_path):
    class Opens:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    (tmp_path / "bad.pickle").write_bytes(pickle.dumps({"segments": [Opens()]}))
    assert "import or call Python code" in analyze(tmp_path / "bad.pickle", status=2).stderr
    assert not (tmp_path / "made").exists()
