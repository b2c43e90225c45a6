"""Real PyTorch on side streams: the usual idioms are ordered, and their usual mistakes are not."""

import pytest

from device.helpers import HERE, line_of, lines_in, show
from support import findings, trace_torch

SCRIPT = "side_stream.py"


@pytest.fixture(scope="module")
def run():
    return trace_torch(HERE / "programs" / SCRIPT, env={"MEMTRACE_GPU_TIME": 1})


def test_only_the_mistakes_are_races(run):
    races = {lines_in(r["stack"], SCRIPT)[0]: r for r in findings(run.report(), "stream_race")}
    unawaited, reused = (line_of(SCRIPT, what) for what in ("no wait", "no record_stream"))
    assert sorted(races) == [unawaited, reused]
    assert "wait_stream" in races[unawaited]["suggestions"][0]
    assert "record_stream" in races[reused]["suggestions"][0]


def test_transfers_count_what_the_device_did(run):
    rows = show("transfers", run.log)["directions"]
    assert sum(row["calls"] for row in rows) == run.ledger["copies"]
    assert sum(row["timed_calls"] for row in rows) == run.ledger["copies"]
