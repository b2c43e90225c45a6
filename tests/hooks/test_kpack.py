"""Kernels of split ROCm builds, whose code lies in `.kpack` archives beside the binary."""

import shutil
import struct

import pytest

from hooks.checks import SOURCES, fields, shown, zstd
from support import compile_hip, compile_hipcc, trace

NAME = "bin/program"


def packed(value):
    """MessagePack, in its widest forms."""
    if isinstance(value, int):
        return b"\xcf" + struct.pack(">Q", value)
    if isinstance(value, str):
        return b"\xdb" + struct.pack(">I", len(value)) + value.encode()
    tag, items = (b"\xdf", sum(value.items(), ())) if isinstance(value, dict) else (b"\xdd", value)
    return tag + struct.pack(">I", len(value)) + b"".join(map(packed, items))


def archive(code_objects, scheme):
    if scheme == "none":
        starts = [64 + len(b"".join(code_objects[:i])) for i in range(len(code_objects))]
        body = b"".join(code_objects)
        places = zip(starts, code_objects, strict=True)
        where = {"blobs": [{"offset": start, "size": len(code)} for start, code in places]}
    else:
        frames = [struct.pack("<I", len(frame)) + frame for frame in map(zstd, code_objects)]
        body = struct.pack("<I", len(frames)) + b"".join(frames)
        where = {"zstd_offset": 64, "zstd_size": len(body)}
    toc = {
        f"{NAME}#{i}": {"gfx90a": {"type": "hsaco", "ordinal": i, "original_size": len(code)}}
        for i, code in enumerate(code_objects)
    }
    header = struct.pack("<4sIQ48x", b"KPAK", 1, 64 + len(body))
    return header + body + packed({"toc": toc, "compression_scheme": scheme, **where})


@pytest.fixture(scope="module")
def code_objects():
    contents = compile_hipcc(SOURCES / "hip_kernels.hip").read_bytes()
    bundle = contents[contents.index(b"__CLANG_OFFLOAD_BUNDLE__") :]
    return [b"another source file's", bundle[bundle.index(b"\x7fELF") :]]


def launched(folder, path, contents, **env):
    """The run of a program in `folder`, started through a link, with an archive at `path`."""
    for file in (folder / NAME, folder / path):
        file.parent.mkdir(exist_ok=True)
    shutil.copy(compile_hip(SOURCES / "hip_kpack.c"), folder / NAME)
    (folder / "link").symlink_to(folder / NAME)
    (folder / path).write_bytes(contents)
    paths = ["../absent.kpack", "../.kpack/own_@GFXARCH@.kpack"]
    (folder / "marker").write_bytes(packed({"kpack_search_paths": paths, "kernel_name": NAME}))
    return trace(folder / "link", folder / "marker", env=env)


def assert_read(run):
    both = sorted([shown(run, "x"), shown(run, "view[1]")])
    assert fields(run, "launch", ptrs=[], blind=False) == [(both, False)]


@pytest.mark.parametrize("scheme", ["none", "zstd-per-kernel"])
def test_layouts_come_from_the_archive_that_the_marker_names(code_objects, scheme, tmp_path):
    assert_read(launched(tmp_path, ".kpack/own_gfx90a.kpack", archive(code_objects, scheme)))


@pytest.mark.parametrize("variable", ["ROCM_KPACK_PATH", "ROCM_KPACK_PATH_PREFIX"])
def test_an_archive_that_the_environment_names(code_objects, variable, tmp_path):
    env = {variable: f"{tmp_path}/absent:{tmp_path}/moved"}
    assert_read(launched(tmp_path, "moved", archive(code_objects, "none"), **env))


def test_a_damaged_archive_leaves_the_launch_blind_and_the_report_says_so(code_objects, tmp_path):
    damaged = bytearray(archive(code_objects, "zstd-per-kernel"))
    damaged[68:72] = b"\xff" * 4
    run = launched(tmp_path, ".kpack/own_gfx90a.kpack", damaged)
    assert fields(run, "launch", blind=False) == [(True,)]
    assert "code objects of some kernels could not be read" in str(run.report())
