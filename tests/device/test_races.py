import pytest

from device.helpers import line_of, lines_in, not_measured, program, write_log
from support import findings, report_json, trace, warnings

RACY = {
    "nothing": 4096,
    "one_byte_shared": 1,
    "wrong_stream_sync": 4096,
    "event_recorded_too_early": 4096,
    "non_blocking_through_default_stream": 4096,
    "async_peer_copy": 4096,
    "overlapping_rows": 1,
    "marks": 96,
    "marks_that_name_streams": 96,
}
ORDERED = [
    "event",
    "event_sync",
    "event_query",
    "stream_sync",
    "stream_query",
    "device_sync",
    "blocking_copy",
    "peer_copy",
    "default_stream",
    "through_default_stream",
    "free_and_reuse",
    "disjoint_ranges",
    "interleaved_rows",
    "two_reads",
    "marks_in_order",
]


def report(api, form):
    return trace(program("streams.c", api), form, env={"RIG_DEVICES": 2}).report()


@pytest.mark.parametrize("form", RACY)
def test_a_race_is_caught(api, form):
    [race] = findings(report(api, form), "stream_race")
    assert (race["severity"], race["bytes"], race["count"]) == ("critical", RACY[form], 1)


@pytest.mark.parametrize("form", ORDERED)
def test_ordered_work_is_no_race(api, form):
    found = report(api, form)
    assert findings(found, "stream_race") == []
    assert warnings(found) == []


def test_a_race_has_both_stacks(api):
    run = trace(program("streams.c", api), "nothing")
    [race] = findings(run.report(), "stream_race")
    write, read = (line_of("streams.c", what) for what in ("the write", "the read"))
    assert lines_in(race["stack"], "streams.c") == [read]
    text = run.text()
    assert f"streams.c:{write}" in text and f"streams.c:{read}" in text


def test_a_race_between_marks_names_their_ops(api):
    [race] = findings(report(api, "marks"), "stream_race")
    assert "produce" in race["title"] and "consume" in race["title"]


def test_a_malformed_mark_is_reported_once(api):
    notes = not_measured(report(api, "malformed_marks")).splitlines()
    [note] = [note for note in notes if "sanitizer-op" in note]
    assert "name" in note


@pytest.mark.parametrize(("other_order", "severity"), [(False, "critical"), (True, "info")])
def test_ordering_that_is_not_followed_lowers_a_race_to_info(tmp_path, other_order, severity):
    fill = {"e": "set", "dst": "0x1000", "size": 64}
    records = [
        {"e": "alloc", "t": 1, "ptr": "0x1000", "size": 64},
        {**fill, "t": 2, "stream": "0xa0"},
        *[{"e": "order", "t": 3, "op": "unfollowed", "stream": "0xb0"}] * other_order,
        {**fill, "t": 4, "stream": "0xb0"},
        {"e": "end", "t": 5},
    ]
    [race] = findings(report_json(write_log(tmp_path / "run.ndjson", records)), "stream_race")
    assert race["severity"] == severity
