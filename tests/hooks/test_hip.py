"""HIP 5 and 6."""

import ctypes
import struct

import pytest

from hooks.checks import MIB, SOURCES, assert_equals_ledger, fields, of_type, shown
from support import compile_hip, compile_hipcc, trace
from support import run as run_plain

TWINS = "-DHIP_API_PER_THREAD_DEFAULT_STREAM"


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


def compressed(bundle, version):
    """As `clang-offload-bundler --compress` writes it, but for the hash."""
    zstd, room = ctypes.CDLL("libzstd.so.1"), ctypes.create_string_buffer(2 * len(bundle))
    packed = room[: zstd.ZSTD_compress(room, len(room), bundle, len(bundle), 3)]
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


def test_registering_kernels_makes_no_log():
    run = trace(compile_hipcc(SOURCES / "hip_kernels.hip"))
    assert (run.logs, run.stderr) == ([], "")


def test_amds_own_runtime_answers_as_it_does_without_the_shim():
    compile_hipcc(SOURCES / "hip_kernels.hip")  # installs that runtime, which finds no device here
    program = compile_hip(SOURCES / "hip_no_device.c", hip=5)
    plain = run_plain(program, gpu=False)
    assert len(plain.stdout.splitlines()) == 9
    assert trace(program, gpu=False, env={"MEMTRACE_GPU_TIME": 1}).stdout == plain.stdout
