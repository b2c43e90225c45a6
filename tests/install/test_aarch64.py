"""The shim built for aarch64 and run under qemu-user. This machine's analyzer reads its logs.

Tests that `exec` are left out, since the kernel here cannot start an aarch64 program.
"""

import os
import shutil
import signal
import struct
import sys

import pytest

from support import (
    PROGRAMS,
    ROOT,
    TESTS,
    conda_prefix,
    cuda_headers,
    debian_program,
    new_folder,
    run,
)
from support.cache import cache_root, cached, call, contents

TARGET = "aarch64-unknown-linux-gnu"
SYSROOT = "/usr/aarch64-linux-gnu"
RUST = "1.94.0"
HAZARDS = PROGRAMS / "hazards"


@pytest.fixture(scope="module")
def cc():
    return debian_program("aarch64-linux-gnu-gcc")


@pytest.fixture(scope="module")
def shim(cc):
    parts = ["rust", "rust-std-x86_64-unknown-linux-gnu", f"rust-std-{TARGET}"]
    tools = conda_prefix(*(f"{part}={RUST}" for part in parts), deps=False) / "bin"
    built = cache_root() / "aarch64-target"
    env = {"RUSTC": str(tools / "rustc"), "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": str(cc)}
    options = ["--locked", "--package=memtrace-shim", f"--target={TARGET}", f"--target-dir={built}"]
    call(tools / "cargo", "build", *options, cwd=ROOT, env=env)
    return built / TARGET / "debug/libmemtrace.so"


@pytest.fixture(scope="module")
def gpu(cc):
    sources = TESTS / "fake-gpu"

    def build(folder):
        (tools := new_folder()).joinpath("cc").symlink_to(cc)
        tools.joinpath("objcopy").symlink_to(shutil.which("aarch64-linux-gnu-objcopy"))
        path = f"{tools}:{os.environ['PATH']}"
        call(sys.executable, sources / "build.py", folder, env={"PATH": path})

    files = [file for file in sources.rglob("*.*") if file.suffix != ".pyc"]
    return cached("simulator-aarch64", [contents(files)], build)


@pytest.fixture(scope="module")
def trace(cc, shim, gpu):
    """Returns the run, and the allocations and frees that the program itself counted."""

    def trace(source, *arguments, status=0, io="map", flags=()):
        program = new_folder() / source.stem
        headers = [f"-isystem{folder}" for folder in cuda_headers(13)]
        libraries = [f"-L{gpu}", f"-Wl,-rpath-link,{gpu},--as-needed", "-l:libcudart.so.13"]
        call(cc, "-g", "-O2", *flags, *headers, source, "-o", program, *libraries)
        command = ["-E", f"LD_LIBRARY_PATH={gpu}", program, *arguments]
        _, alone = emulate(*command, status=status, io=io)
        done, tally = emulate("-E", f"LD_PRELOAD={shim}", *command, status=status, io=io)
        assert tally == alone and "warning" not in done.stderr
        return done, tally[:2]

    return trace


def emulate(*command, status, io):
    """The run, and the counters of `hazard.h`."""
    (tally := new_folder() / "tally").write_bytes(bytes(32))
    # qemu keeps a table entry for each page. Without -R, the terabytes of addresses that the
    # simulator reserves would use up this machine's memory.
    qemu = [debian_program("qemu-aarch64"), "-R", "16G", "-L", SYSROOT]
    env = {"TALLY": tally, "MEMTRACE_IO": io}
    done = run(*qemu, *command, gpu=False, status=status, env=env, timeout=60)
    return done, struct.unpack("4q", tally.read_bytes())


def counts(summary):
    return summary["allocations"], summary["frees"]


@pytest.mark.parametrize(
    ("command", "io"),
    [
        ("swapped_blocks 5", "map"),
        ("fork_and_allocate", "map"),
        ("fork_and_allocate", "write"),
        ("signal_frame", "map"),
        ("coroutine", "map"),
    ],
)
def test_every_event_is_recorded(trace, command, io):
    name, *arguments = command.split()
    done, counted = trace(HAZARDS / f"{name}.c", *arguments, io=io)
    summary = done.report()["summary"]
    assert counts(summary) == counted > (0, 0)
    assert summary["complete"]


def test_leaving_by_exit_is_no_crash(trace):
    done, counted = trace(HAZARDS / "leave.c", "_exit", status=7)
    summary = done.report()["summary"]
    assert (counts(summary), summary["complete"]) == (counted, True)


def test_a_kill_loses_nothing(trace):
    done, counted = trace(HAZARDS / "die.c", "kill", 500, status=-signal.SIGKILL)
    assert counts(done.report()["summary"]) == counted > (0, 0)


def test_every_way_of_looking_up_a_function_is_seen(trace):
    done, _ = trace(PROGRAMS / "hooks/lookups.c")
    assert [r["size"] for r in done.records() if r["e"] == "alloc"] == list(range(1, 14))


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-mbranch-protection=standard"])
def test_stacks_are_whole(trace, flags):
    done, _ = trace(PROGRAMS / "sites/nested.c", flags=[flags])
    stack = done.report("--only", "leak")["findings"][0]["stack"]
    own = [frame["function"] for frame in stack if frame["origin"] == "user"]
    assert own == ["inner", "with_alloca", "outer", "main"]
