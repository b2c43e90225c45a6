"""Copies, memsets, launches and ordering in the CUDA driver."""

import pytest

from hooks.checks import SOURCES, assert_equals_ledger, fields, of_type, shown, traced
from support import compile_c, trace, warnings

LEGACY, PER_THREAD = "0x0", "0x2"
TWINS = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"


@pytest.mark.parametrize(
    ("cuda", "flags", "default"), [(12, [], LEGACY), (13, [], LEGACY), (13, [TWINS], PER_THREAD)]
)
def test_every_form_of_copy_and_memset(cuda, flags, default):
    run = traced("copies.c", *flags, cuda=cuda)
    assert_equals_ledger(run)
    own = shown(run, "stream")
    assert fields(run, "copy", size=0, dir="by_address", stream=LEGACY, blocking=False) == [
        (1, "by_address", default, True),
        (2, "to_device", default, True),
        (3, "to_host", default, True),
        (4, "on_device", default, True),
        (5, "on_device", default, True),
        (6, "by_address", default, False),
        (7, "to_device", own, False),
        (8, "to_host", LEGACY, False),
        (9, "on_device", PER_THREAD, False),
        (10, "on_device", own, False),
        (12, "to_device", default, True),
        (16, "to_host", default, True),
        (20, "on_device", default, True),
        (24, "on_device", default, True),
        (28, "on_device", default, True),
        (32, "to_device", own, False),
        (36, "to_host", own, False),
        (40, "to_device", default, True),
        (60, "to_device", default, True),
        (80, "to_device", own, False),
        (100, "on_device", default, True),
        (150, "on_device", own, False),
        (200, "on_device", default, True),
        (250, "on_device", own, False),
        (301, "by_address", own, False),
        (302, "by_address", own, False),
        (400, "on_device", own, False),
    ]
    copies = {copy["size"]: copy for copy in of_type(run, "copy")}
    assert (copies[4]["dst"], copies[4]["src"]) == (shown(run, "a"), shown(run, "b"))
    assert copies[40]["dst"] == shown(run, "a", 2 * 512 + 8)
    assert copies[100]["src"] == shown(run, "b", 128 * 8)
    assert copies[100]["shape"] == [25, 2, 256, 1024, 128, 1024]

    sizes = [1, 2, 4, 5, 10, 20, 21, 42, 84, 33, 66, 132]
    streams = ([default] * 3 + [own] * 3) * 2
    assert fields(run, "set", size=0, stream=LEGACY) == list(zip(sizes, streams, strict=True))
    assert of_type(run, "set")[-1]["shape"] == [44, 3, 512, 1536]


@pytest.mark.parametrize(("flags", "default"), [([], LEGACY), ([TWINS], PER_THREAD)])
def test_every_form_of_launch(flags, default):
    run = traced("launches.c", *flags)
    assert_equals_ledger(run)
    kernels = {kernel["id"]: kernel for kernel in of_type(run, "kernel")}
    x, own = shown(run, "x"), shown(run, "stream")
    both = sorted([x, shown(run, "y", 256)])
    launches = fields(run, "launch", grid=None, kernel=0, stream=LEGACY, ptrs=[], blind=False)
    assert [(grid[0], kernels[id]["name"], *rest) for grid, id, *rest in launches] == [
        (1, "axpy", default, both, False),
        *[(grid, "axpy", own, both, False) for grid in range(2, 7)],
        (7, "_Z4idlev", own, [], False),
        (8, "axpy", default, [x], False),
        (9, "touch", default, [x], False),
    ]
    first = of_type(run, "launch")[0]
    assert (first["grid"], first["block"], first["shared"]) == ([1, 2, 3], [4, 5, 6], 700)
    assert all(kernel["registers"] > 0 for kernel in kernels.values())
    assert of_type(run, "note") == []


def test_an_old_driver_gives_no_names_or_layouts_and_the_report_says_so():
    run = trace(compile_c(SOURCES / "launches.c", cuda=12), driver="12.2")
    report = assert_equals_ledger(run)
    assert {"kernel names", "kernel arguments"} <= {gap["what"] for gap in report["not_measured"]}
    readable = [launch["grid"][0] for launch in of_type(run, "launch") if not launch.get("blind")]
    assert readable == [2], "only a buffer of a stated size can be read"
    assert warnings(report) == []


def test_calls_that_order_work():
    run = traced("ordering.c")
    first, second, event = (shown(run, name) for name in ("first", "second", "event"))
    assert fields(run, "order", op="stream_sync", stream=LEGACY, event=None) == [
        ("stream_create", first, None),
        ("non_blocking_stream_create", second, None),
        ("event_record", first, event),
        ("stream_wait", second, event),
        *[("event_sync", LEGACY, event)] * 2,
        ("stream_sync", second, None),
        ("stream_sync", PER_THREAD, None),
        ("device_sync", LEGACY, None),
        ("unfollowed", LEGACY, None),
        ("event_destroy", LEGACY, event),
        ("stream_destroy", first, None),
    ]


def test_each_timer_gets_the_devices_time():
    run = traced("timed_work.c", MEMTRACE_GPU_TIME=1)
    work = [record for tag in ("launch", "copy", "graph_launch") for record in of_type(run, tag)]
    work.sort(key=lambda record: record["t"])
    times = {time["timer"]: time for time in of_type(run, "gpu_time")}
    timed = [times.get(record.get("timer"), {}) for record in work]
    # The two launches in the capture have none. The last two end with their context and at exit.
    assert [time.get("dur") for time in timed] == [10**8, 1000, None, None, 50_000, 4000, 7000]
    assert timed[1]["start"] >= timed[0]["start"] + 10**8 - 100, "it queued behind the first"
    assert_equals_ledger(run)


def test_work_that_is_still_running_is_asked_about_again_and_never_waited_for():
    run = traced("timed_work.c", MEMTRACE_GPU_TIME=1, RIG_PENDING_QUERIES=1000)
    (wait,) = [order for order in of_type(run, "order") if "op" not in order]
    times = of_type(run, "gpu_time")
    assert [time["dur"] for time in times] == [10**8, 1000, 50_000]
    assert all(time["t"] >= wait["t"] for time in times)


def test_nothing_is_timed_unless_asked():
    run = traced("timed_work.c")
    assert not any("timer" in record for record in run.records())


def test_timing_never_breaks_another_threads_capture():
    run = traced("capture_beside_launches.c", MEMTRACE_GPU_TIME=1)
    report = assert_equals_ledger(run)
    assert "some device times" in {gap["what"] for gap in report["not_measured"]}
    timers = {launch["timer"] for launch in of_type(run, "launch") if "timer" in launch}
    assert len(timers) > 200
    assert {time["timer"] for time in of_type(run, "gpu_time")} == timers
