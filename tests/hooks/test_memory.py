"""Every way to get and give up memory in the CUDA driver."""

import pytest

from hooks.checks import MIB, SOURCES, assert_equals_ledger, fields, of_type, shown, traced
from support import compile_c, findings, trace, warnings


def test_each_kind_of_memory_has_its_size():
    run = traced("memory_kinds.c")
    assert_equals_ledger(run)
    assert fields(run, "alloc", kind="device", size=0, status=0) == [
        ("device", 1000, 0),
        ("device", 1001, 0),
        ("device", int(shown(run, "pitch"), 16) * 10, 0),
        ("managed", 3001, 0),
        ("device", MIB * MIB, 2),
        ("pinned", 4000, 0),
        ("pinned", 4001, 0),
        ("registered", 8192, 0),
        ("array", 64 * 32 * 16, 0),
        ("array", 16 * 8 * 4 * 4, 0),
        ("array", (16 * 8 * 4 + 8 * 4 * 2 + 4 * 2 + 2) * 4, 0),
    ]
    assert "ptr" not in of_type(run, "alloc")[4]
    assert all("ptr" in free for free in of_type(run, "free")), "a null free is no event"


def test_a_device_is_described_before_its_first_use():
    records = traced("memory_kinds.c").records()
    tags = [record["e"] for record in records]
    assert (
        tags.index("device") < tags.index("context") < tags.index("alloc") < tags.index("reading")
    )
    device = records[tags.index("device")]
    assert (device["api"], device["total"], len(device["uuid"])) == ("cuda", 8192 * MIB, 32)
    assert device["pci"]
    assert dict(device["limits"])["warp_size"] == 32
    assert {"e": "fact", "key": "driver_version", "value": "13.5"} in records


def test_a_pool_decides_where_memory_lies_and_logs_its_reserve():
    run = traced("pools.c")
    assert_equals_ledger(run)
    unlimited = hex(2**64 - 1)
    assert fields(run, "driver_pool", dev=0, reserved=None, release_threshold=None) == [
        (0, 64 * MIB, "0x0"),
        (0, 0, "0x0"),
        (0, 0, unlimited),
        (0, 32 * MIB, unlimited),
        (0, 0, unlimited),
        (1, 32 * MIB, "0x0"),
    ]


def test_physical_memory_is_counted_once_however_it_is_mapped():
    report = assert_equals_ledger(traced("virtual_memory.c"))
    assert [device["peak_bytes"] for device in report["devices"]] == [14 * MIB, 2 * MIB]


def test_a_contexts_end_frees_its_plain_memory_only():
    run = traced("contexts.c")
    report = assert_equals_ledger(run)
    assert [device["live_bytes"] for device in report["devices"]] == [
        1001 + 2001 + 8001,
        3001 + 7001,
    ]
    assert fields(run, "context", dev=0, ctx=0, open=False) == [
        (0, 0, True),
        (0, 1, True),
        (0, 1, False),
        (1, 2, True),
        *[(1, 0, True), (1, 0, False)] * 2,
        (1, 0, True),
    ]


def test_imported_memory_is_not_owned():
    run = traced("ipc.c")
    report = run.report()
    assert report["summary"]["complete"]
    assert sorted(device["peak_bytes"] for device in report["devices"]) == [MIB, 64 * MIB]
    records = [record for log in run.logs for record in run.records(log)]
    imports = [r["size"] for r in records if r["e"] == "alloc" and r.get("kind") == "imported"]
    assert imports == [64 * MIB] * 2
    assert warnings(report) == []


def test_shared_handles_and_external_buffers_are_not_owned():
    run = traced("shared_handles.c")
    assert_equals_ledger(run)
    assert fields(run, "export", ptr=None) == [(shown(run, "own"),)]
    assert fields(run, "alloc", kind=None, size=0, mappable=False) == [
        ("physical", 2 * MIB, False),
        ("imported", 0, True),
        ("imported", 8192, False),
    ]


def test_calls_that_fail():
    run = traced("refusals.c", RIG_CAPACITY_MB=800, MEMTRACE_GPU_TIME=1)
    report = assert_equals_ledger(run)
    assert fields(run, "free", status=0) == [(0,), (1,)]
    assert len(findings(report, "invalid_free")) == 1
    assert fields(run, "call_oom", call="") == [("cuGraphLaunch",)]
    assert fields(run, "capture", open=False) == [(True,), (False,)] * 2
    assert fields(run, "gpu_time", dur=0) == [(1000,)], "timing resumes after a failed capture"


def test_a_block_that_nothing_uses_is_a_warning():
    report = trace(compile_c(SOURCES / "used_unseen.c"), "never").report()
    assert [(f["severity"], f["bytes"]) for f in findings(report, "unused_allocation")] == [
        ("warning", 256 * MIB)
    ]


@pytest.mark.parametrize(
    "how", ["table", "table_by_address", "managed", "exported", "unreadable", "communication"]
)
def test_a_block_that_may_be_used_unseen_is_no_warning(how):
    assert warnings(trace(compile_c(SOURCES / "used_unseen.c"), how).report()) == []


def test_only_the_addresses_in_a_small_copy_are_logged():
    run = trace(compile_c(SOURCES / "used_unseen.c"), "table")
    hidden = int(of_type(run, "alloc")[1]["ptr"], 16)
    assert fields(run, "copy", ptrs=[]) == [([hex(hidden + 512)],)]


def test_two_leaks_in_a_stripped_static_program_are_two_findings():
    run = trace(compile_c(SOURCES / "two_leaks.c", static=True, strip=True))
    leaks = findings(assert_equals_ledger(run), "leak")
    assert sorted(leak["metrics"]["bytes_per_step"] for leak in leaks) == [3 * MIB, 5 * MIB]
    assert all(leak["site"]["label"].startswith("two_leaks+0x") for leak in leaks)
