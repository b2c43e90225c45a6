"""Logs of each released version, beside the reports that its analyzer made of them."""

import gzip
import json
import re

import pytest

from support import ROOT, report_json

LOGS = sorted((ROOT / "tests/samples").glob("*.ndjson*"))
each_log = pytest.mark.parametrize("log", LOGS, ids=lambda log: log.name)

# These logs name binaries that are not in the repository. The PyTorch one has its symbols inside.
SYMBOLS = r"/(site|stack|source|frame|step_source/allocation|not_measured)(/|$)"
# Advice and its wording improve between releases. What was counted must not change.
ADVICE = r"^/(findings|recommendations)(/|$)|/top_fixes$"
MAY_DIFFER = {
    "version-1": SYMBOLS,
    # A span that overlaps two windows of the fold has the higher one's figure.
    "version-1-folded": SYMBOLS + "|/timeline/",
}


def released(log):
    (path,) = log.parent.glob(log.name.split(".")[0] + ".json*")
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def changes(old, new, path=""):
    """A field that only `new` has is no change."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys():
        for key in old:
            yield from changes(old[key], new[key], f"{path}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from changes(*pair, f"{path}/{index}")
    elif old != new:
        yield path


def warned(report):
    return [(it["kind"], it["severity"]) for it in report["findings"] if it["severity"] != "info"]


@each_log
def test_a_released_log_gives_the_report_that_it_gave(log):
    report, excused = report_json(log), MAY_DIFFER.get(log.name.split(".")[0], "^$")

    old = json.loads(released(log))

    assert [it for it in changes(old, report) if not re.search(f"{excused}|{ADVICE}", it)] == []
    assert warned(report) == warned(old)
    assert (report["summary"]["complete"], report["summary"]["skipped_lines"]) == (True, 0)


@each_log
def test_a_released_report_opens_whole(log, tmp_path):
    (tmp_path / "old.json").write_bytes(released(log))

    opened = report_json("merge", tmp_path / "old.json")

    assert list(changes(json.loads(released(log)), opened)) == []
