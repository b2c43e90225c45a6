"""HIP."""

import struct

import pytest

from hooks.checks import MIB, SOURCES, assert_equals_ledger, fields, of_type, shown, zstd
from support import compile_hip, compile_hipcc, trace
from support import run as run_plain

TWINS = "-DHIP_API_PER_THREAD_DEFAULT_STREAM"
# HIP 6's library stands in for these versions.
HIP_5_7, HIP_6_3, HIP_7 = ({"RIG_HIP_VERSION": n} for n in (50731921, 60342134, 70051831))


@pytest.mark.parametrize("hip", [5, 6])
@pytest.mark.parametrize("timing", [0, 1])
def test_every_kind_of_memory_with_the_last_error_kept(hip, timing):
    run = trace(compile_hip(SOURCES / "hip_memory.c", hip=hip), env={"MEMTRACE_GPU_TIME": timing})
    assert_equals_ledger(run)
    assert fields(run, "context", dev=0, open=False) == [
        (0, True),
        (1, True),
        (1, False),
        (1, True),
    ]
    assert [(d["api"], d["total"]) for d in of_type(run, "device")] == [("hip", 8192 * MIB)] * 2


@pytest.mark.parametrize(("hip", "flags"), [(5, []), (6, []), (6, [TWINS])])
def test_copies_memsets_launches_and_graphs(hip, flags):
    run = trace(compile_hip(SOURCES / "hip_work.c", *flags, hip=hip), env={"MEMTRACE_GPU_TIME": 1})
    assert_equals_ledger(run)
    copies = of_type(run, "copy")[:8]
    assert [(copy["size"], copy.get("dir"), copy.get("blocking", False)) for copy in copies] == [
        (1, "to_device", True),
        (2, None, False),
        (3, "on_device", True),
        (4, "to_host", True),
        (5, "on_device", False),
        (6, "to_device", True),
        (8, "to_host", True),
        (12, "on_device", True),
    ]
    assert copies[0].get("stream") == ("0x2" if flags else None)
    assert copies[6]["src"] == shown(run, "a", 512)
    assert copies[7]["src"] == shown(run, "b", (3 * 8 + 2) * 128 + 1)
    assert fields(run, "set", size=0) == [(1,), (8,), (9,), (20,), (100,)]

    # The module has no metadata, so only a buffer of a stated size can be read.
    a = [shown(run, "a")]
    assert fields(run, "launch", grid=None, ptrs=[], blind=False)[:3] == [
        ([1, 1, 1], a, False),
        ([2, 1, 1], a, False),
        ([3, 1, 1], [], True),
    ]
    assert fields(run, "kernel", name="") == [("k",)]
    times = dict(fields(run, "gpu_time", timer=0, dur=0))
    assert [times[launch["timer"]] for launch in of_type(run, "launch")[:3]] == [1000, 2000, 3000]


@pytest.mark.parametrize(("hip", "env"), [(5, {}), (6, HIP_5_7), (6, {})])
def test_copies_in_graphs_are_counted_from_the_calls_that_made_them(hip, env):
    run = trace(compile_hip(SOURCES / "hip_graph_copies.c", hip=hip), env=env)
    assert_equals_ledger(run)
    captured = [["on_device", 100], ["to_host", 200]]
    assert fields(run, "graph", copies=[], blind=False) == [
        (captured, False),
        ([["to_device", 300], ["on_device", 400]], False),
        ([["to_device", 500], ["on_device", 600]], False),
        (captured, False),
        (captured, False),
    ]
    used = {shown(run, "a"), shown(run, "a", 512), shown(run, "b")}
    assert used <= set(of_type(run, "graph")[-1]["ptrs"])
    assert fields(run, "copy", size=0, captured=False) == [(100, True), (7, False), (200, True)]


def situation(name, env):
    program = compile_hip(SOURCES / "hip_queries.c")
    run_plain(program, name, env=env)
    return trace(program, name, env=env)


@pytest.mark.parametrize("timing", [0, 1])
def test_a_launch_on_another_devices_stream_neither_crashes_nor_loses_an_error(timing):
    run = situation("other_device", {**HIP_7, "MEMTRACE_GPU_TIME": timing})
    assert fields(run, "kernel", name="") == [("k",)]


def test_work_is_timed_after_its_stream_is_destroyed():
    run = situation("destroyed_stream", {"MEMTRACE_GPU_TIME": 1})
    assert fields(run, "gpu_time", dur=0) == [(1000,)]


def test_unfinished_work_does_not_show_in_the_last_calls_status():
    situation("last_status", {**HIP_7, "MEMTRACE_GPU_TIME": 1, "RIG_PENDING_QUERIES": 5})


def test_a_kernel_with_no_constants_has_none():
    assert fields(situation("destroyed_stream", HIP_6_3), "kernel", constant_bytes=None) == [(0,)]


def test_physical_memory_is_on_its_own_device_with_the_structure_of_hip_5_3():
    assert_equals_ledger(situation("physical_memory", HIP_5_7))


def compressed(bundle, version):
    """As `clang-offload-bundler --compress` writes it, but for the hash."""
    packed = zstd(bundle)
    header = struct.Struct("<4sHHIIQ" if version == 2 else "<4sHHQQQ")
    return header.pack(b"CCOB", version, 1, header.size + len(packed), len(bundle), 0) + packed


def test_argument_layouts_come_from_real_code_objects(tmp_path):
    program = compile_hipcc(SOURCES / "hip_kernels.hip")
    contents = program.read_bytes()
    bundle = contents[contents.index(b"__CLANG_OFFLOAD_BUNDLE__") :]
    images = [bundle, bundle[bundle.index(b"\x7fELF") :], *(compressed(bundle, v) for v in (2, 3))]
    images.append(images[-1][:200])
    paths = [tmp_path / f"image{index}" for index in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        path.write_bytes(image)

    run = trace(program, *paths)

    assert_equals_ledger(run)
    both = sorted([shown(run, "x"), shown(run, "y.data")])
    assert fields(run, "launch", ptrs=[], blind=False) == [(both, False)] * 9 + [([], True)] * 2
    kernel = of_type(run, "kernel")[0]
    assert (kernel["name"], kernel["static_shared"]) == ("axpy", 256)
    assert kernel["registers"] > 0


@pytest.mark.parametrize("packed_and_unpacked", [(64, 900 * MIB), (900 * MIB, 64)])
def test_an_image_with_no_room_to_unpack_costs_only_its_layouts(packed_and_unpacked, tmp_path):
    image = tmp_path / "image"
    image.write_bytes(struct.pack("<4sHHQQQ", b"CCOB", 3, 1, *packed_and_unpacked, 0))
    run = trace(compile_hip(SOURCES / "hip_short_of_memory.c"), image)
    assert assert_equals_ledger(run)["summary"]["complete"]
    assert fields(run, "launch", blind=False) == [(True,)]


def test_registering_kernels_makes_no_log():
    run = trace(compile_hipcc(SOURCES / "hip_kernels.hip"))
    assert (run.logs, run.stderr) == ([], "")


def test_amds_own_runtime_answers_as_it_does_without_the_shim():
    compile_hipcc(SOURCES / "hip_kernels.hip")  # installs that runtime, which finds no device here
    program = compile_hip(SOURCES / "hip_no_device.c", hip=5)
    plain = run_plain(program, gpu=False)
    assert len(plain.stdout.splitlines()) == 9
    assert trace(program, gpu=False, env={"MEMTRACE_GPU_TIME": 1}).stdout == plain.stdout
