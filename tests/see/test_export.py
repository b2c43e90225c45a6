"""Each export, opened by what its users would open it with."""

import collections
import pickle
from xml.etree import ElementTree

import pytest

from see import logs
from see.exports import counter, export, folded, tables, trace_events
from see.logs import MARKUP, MIB
from support import (
    WORKLOADS,
    analyze,
    findings,
    new_folder,
    report_json,
    run_torch,
    trace_torch,
)

STRETCH = ("--from", "step:3", "--until", "step:5")


@pytest.mark.parametrize("options", [(), STRETCH], ids=["whole", "stretch"])
@pytest.mark.parametrize("name", ["busy", "leak"])
def test_duckdb_sums_the_tables_to_the_reports_figures(request, name, options):
    run = request.getfixturevalue(name)
    report, ask = run.report(*options), tables(run.log, *options)
    for table in ("launches", "copies"):
        assert ask(f"select count(*) from {table}") == [(report["summary"][table],)]
    kernels = "select kernel, count(*), sum(gpu_time_ns) from launches group by all"
    expected = [(it["name"], it["launches"], it["gpu_time_ns"]) for it in report["kernels"]]
    assert sorted(ask(kernels)) == sorted(expected)
    for device in report["devices"]:
        blocks = f"from blocks where memory = 'device' and device = {device['device']}"
        live = f"select sum(bytes) {blocks} and role != 'tensor' and freed_ns is null"
        assert ask(live) == [(device["live_bytes"],)]
        held = dict(
            ask(f"select site, sum(bytes) {blocks} and at_peak and role != 'segment' group by 1")
        )
        assert sum(held.values()) == device["peak_in_use_bytes"]
        assert {
            it["site"]["label"]: it["bytes"] for it in device["holders"]
        }.items() <= held.items()
    first, last = (3, 5) if options else (1, 12)
    assert ask("select min(step), max(step) from launches") == [(first, last)]
    assert ask("from blocks anti join stacks using (stack_id)") == []


def test_the_tables_tell_a_copys_ends_and_keep_each_ranks_stacks_apart(busy):
    copies = "select source, destination, in_graph, sum(bytes), count(gpu_time_ns) from copies"
    assert tables(busy.log)(f"{copies} group by all order by 1") == [
        ("device", "device", True, 12 * MIB, 0),
        ("pinned", "device", False, 24 * MIB, 12),
    ]
    ask = tables(logs.ranks(new_folder(), 3))
    assert ask("select count(distinct rank) from blocks group by stack_id order by 1 desc")[0] == (
        1,
    )
    spike = "select rank, file, line from blocks join stacks using (stack_id) where bytes > 1e8"
    assert ask(spike) == [(1, MARKUP, 21)]


def test_the_trace_has_counters_kernels_and_scopes_that_nest(busy):
    report = busy.report()
    events = trace_events(export(busy.log, "perfetto", "trace.json"))
    for device in report["devices"]:
        levels = counter(events, f"device {device['device']} from the driver")
        assert (max(levels), levels[-1]) == (device["peak_bytes"], device["live_bytes"])
    tracks = {it["tid"]: it["args"]["name"] for it in events if it["name"] == "thread_name"}
    timed = [it for it in events if it.get("cat") == "kernel" and "calls" not in tracks[it["tid"]]]
    assert sum(it["dur"] for it in timed) * 1000 == report["kernels"][0]["gpu_time_ns"]
    names = collections.Counter(it["name"] for it in events if it.get("cat") == "scope")
    assert names == {"step": 12, "compute": 12, "</script><img src=x onerror=alert(1)>": 12}


def test_the_trace_of_a_stretch_begins_with_what_was_live(leak):
    (device,) = leak.report(*STRETCH)["devices"]
    events = trace_events(export(leak.log, "perfetto", "trace.json.gz", *STRETCH))
    in_use = counter(events, "device 0 in use")
    assert max(in_use) == device["peak_in_use_bytes"] and min(in_use) > 100 * MIB
    assert [it["name"] for it in events if it.get("cat") == "step"] == [
        "step 3",
        "step 4",
        "step 5",
    ]


def test_each_rank_is_a_process_of_the_trace():
    events = trace_events(export(logs.ranks(new_folder(), 3), "perfetto", "trace.json"))
    names = [it["args"]["name"] for it in events if it["name"] == "process_name"]
    assert names == [f"rank {rank} on {MARKUP}: {MARKUP}" for rank in range(3)]


def test_folded_stacks_add_up_to_the_peak_and_to_the_leaks(leak):
    report = leak.report()
    own, whole = folded(leak.log), folded(leak.log, "--library-frames")
    assert sum(own.values()) == sum(whole.values()) == report["devices"][0]["peak_in_use_bytes"]
    assert "adam.py" in "".join(whole) and "adam.py" not in "".join(own)
    leaks = {it["site"]["label"]: it["bytes"] for it in findings(report, "leak")}
    assert folded(leak.log, "--of", "leaks").keys() == leaks.keys()


def test_the_svg_is_well_formed_whatever_the_names_and_even_when_it_is_empty():
    log = logs.ranks(new_folder(), 3)
    svg = ElementTree.parse(export(log, "flamegraph", "peak.svg", "--rank", 1))
    titles = [title.text for title in svg.iter("{http://www.w3.org/2000/svg}title")]
    assert f"all ({797 * MIB:,} bytes, 100%)" in titles
    assert sum("<img src=x onerror=alert(3)>" in title for title in titles) == 21
    empty = ElementTree.parse(export(log, "flamegraph", "live.svg", "--of", "live"))
    assert "0 bytes" in "".join(empty.getroot().itertext())


READ_SNAPSHOTS = """
import pickle, sys
from torch.cuda import _memory_viz as viz
for path in sys.argv[1:]:
    snapshot = pickle.load(open(path, "rb"))
    viz.trace_plot(snapshot), viz.segment_plot(snapshot)
    print(viz.segsum(snapshot), viz.trace(snapshot), viz.memory(snapshot, format_flamegraph=str))
"""


def test_pytorchs_own_tools_read_the_snapshots(leak, oom, busy):
    paths = [export(run.log, "torch-snapshot", "snapshot.pickle") for run in (leak, oom, busy)]
    said = run_torch("-c", READ_SNAPSHOTS, *paths).stdout
    pool = leak.report()["devices"][0]["pool"]
    assert f"total_reserved: {pool['reserved_bytes'] / MIB:.1f}MiB" in said
    assert "leak_loss_list.py:23:<module>" in said
    assert said.count("raise OutOfMemoryError") == 1
    assert "Device 1" in said and "busy.c:41:main" in said


@pytest.mark.parametrize("options", [(), STRETCH], ids=["whole", "stretch"])
def test_a_snapshots_history_leads_to_its_segments(leak, options):
    path = export(leak.log, "torch-snapshot", "snapshot.pickle", *options)
    snapshot, pool = pickle.loads(path.read_bytes()), leak.report(*options)["devices"][0]["pool"]
    assert sum(it["total_size"] for it in snapshot["segments"]) == pool["reserved_bytes"]
    assert sum(it["allocated_size"] for it in snapshot["segments"]) == pool["allocated_bytes"]
    actions = collections.Counter(entry["action"] for entry in snapshot["device_traces"][0])
    assert (actions["alloc"], actions["free_completed"]) == (pool["allocations"], pool["frees"])
    read_back = report_json(path)["devices"][0]["pool"]
    assert read_back["peak_reserved_bytes"] == pool["peak_reserved_bytes"]


def test_the_pages_of_an_expandable_segment_are_one_segment():
    env = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    run = trace_torch(WORKLOADS / "leak_loss_list.py", 2, env=env)
    snapshot = pickle.loads(export(run.log, "torch-snapshot", "snapshot.pickle").read_bytes())
    assert [it["is_expandable"] for it in snapshot["segments"]] == [True, True]
    mapped = [it["size"] for it in snapshot["device_traces"][0] if it["action"] == "segment_map"]
    blocks = [block["size"] for it in snapshot["segments"] for block in it["blocks"]]
    assert sum(mapped) == sum(blocks) == run.report()["devices"][0]["pool"]["reserved_bytes"]


def test_each_rank_gets_a_snapshot():
    first = export(logs.ranks(new_folder(), 3), "torch-snapshot", "a.pickle")
    assert sorted(file.name for file in first.parent.iterdir()) == [
        "a.pickle",
        "a.rank1.pickle",
        "a.rank2.pickle",
    ]


@pytest.mark.parametrize("target", ["perfetto", "flamegraph", "torch-snapshot", "parquet"])
def test_no_input_and_no_earlier_export_is_lost(target):
    folder = new_folder()
    log = logs.ranks(folder, 2)
    (folder / "link").symlink_to(folder / "run.rank1.ndjson")
    analyze("export", "--to", target, "-o", folder / "out", log)
    contents = lambda: {it: it.read_bytes() for it in folder.rglob("*") if it.is_file()}  # noqa: E731
    before = contents()
    for output in (log, folder / "link"):
        analyze("export", "--to", target, "-o", output, log, status=2)
    late = ("--from", "step:5", "--until", "step:2")
    assert (
        "later"
        in analyze("export", "--to", target, "-o", folder / "out", log, *late, status=2).stderr
    )
    assert contents() == before
    missing = analyze("export", "--to", target, "-o", log / "out", log, status=2)
    assert f"cannot write {log / 'out'}" in missing.stderr
