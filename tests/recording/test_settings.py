"""The MEMTRACE_* variables, and what the shim is to a process that has no use for it."""

import os
import re
import subprocess
import sys

import pytest

from support import PROGRAMS, WORKLOADS, compile_c, new_folder, run, shim, trace


@pytest.fixture(scope="module")
def program():
    return compile_c(PROGRAMS / "rank.c")


def stacks(done):
    return [record["frames"] for record in done.records() if record["e"] == "stack"]


def test_one_line_names_the_log_unless_quiet(program):
    done = trace(program, 100)
    assert done.stderr == f"memtrace: recording to {done.log}\n"
    assert trace(program, 100, env={"MEMTRACE_QUIET": 1}).stderr == ""


def test_each_bad_value_gets_one_warning_and_the_default(program):
    names = [
        "EVENTS",
        "STACKS",
        "STACK_DEPTH",
        "MAX_SIZE",
        "GPU_TIME",
        "SHAPES",
        "HOLDERS",
        "IO",
        "QUIET",
    ]
    done = trace(program, 100, env={f"MEMTRACE_{name}": "-1" for name in names})
    assert re.findall(r"warning: MEMTRACE_(\w+)=", done.stderr) == names
    settings = done.records()[0]["env"][: len(names)]
    assert [value for _, value in settings] == [
        "all",
        "all",
        "128",
        "2G",
        "0",
        "1",
        "0",
        "auto",
        "0",
    ]


def test_the_header_holds_only_listed_variables(program):
    done = trace(program, 100, env={"TOKEN": "hunter2", "CUDA_VISIBLE_DEVICES": "0"})
    assert ["CUDA_VISIBLE_DEVICES", "0"] in done.records()[0]["env"]
    assert "hunter2" not in done.log.read_text()


def test_stacks_can_be_cut_or_left_out(program):
    whole = stacks(trace(program, 100))
    assert stacks(trace(program, 100, env={"MEMTRACE_STACK_DEPTH": 2})) == [s[:2] for s in whole]
    for language in ("none", "python"):
        assert stacks(trace(program, 100, env={"MEMTRACE_STACKS": language})) == []


def test_the_output_takes_placeholders_and_makes_its_folder(program):
    done = trace(program, 100, env={"MEMTRACE_OUTPUT": "logs é/%h/%r-%p.ndjson", "RANK": 3})
    assert done.logs == [done.folder / f"logs é/{os.uname().nodename}/3-{done.process.pid}.ndjson"]


def test_the_output_may_be_a_folder_a_link_or_an_empty_file(program):
    folder = new_folder()
    (folder / "logs").mkdir()
    (folder / "link").symlink_to("target.ndjson")
    (folder / "empty.ndjson").touch()
    for output in ("logs", "link", "empty.ndjson"):
        done = trace(program, 100, folder=folder, env={"MEMTRACE_OUTPUT": output})
    written = [str(log.relative_to(folder)) for log in done.logs if done.records(log)]
    assert written == ["empty.ndjson", "logs/run.ndjson", "target.ndjson"]
    assert len(done.logs) == 3


def test_what_is_not_a_plain_file_is_left_alone(program):
    folder = new_folder()
    os.mkfifo(folder / "pipe")
    (folder / "stdout").symlink_to("/proc/self/fd/1")
    for output in ("pipe", "stdout"):
        done = trace(program, 100, folder=folder, env={"MEMTRACE_OUTPUT": output})
        assert "not a regular file" in done.stderr
    assert sorted(path.name for path in folder.iterdir()) == ["pipe", "stdout"]


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "-c", "echo $((1 + 2)) | cat; exit 3"],
        ["ls", WORKLOADS],
        ["git", "--version"],
        [sys.executable, "-c", "import ctypes; print(hasattr(ctypes.CDLL(None), 'cudaMalloc'))"],
    ],
    ids=["bash", "ls", "git", "python"],
)
def test_a_process_without_a_gpu_notices_nothing(command):
    options = {"gpu": False, "status": None, "env": {"MEMTRACE_EVENTS": "bad"}}
    plain, traced = run(*command, **options), trace(*command, **options)
    assert (traced.status, traced.stdout, traced.stderr) == (plain.status, plain.stdout, "")
    assert list(traced.folder.iterdir()) == []


def test_the_shim_may_be_loaded_and_closed_by_hand():
    script = f"import _ctypes; _ctypes.dlclose(_ctypes.dlopen({str(shim())!r}))"
    assert run(sys.executable, "-c", script, gpu=False).stderr == ""


def readelf(*options):
    return subprocess.run(
        ["readelf", "-W", *options, shim()], capture_output=True, text=True
    ).stdout


def test_the_shim_links_only_to_libc_and_its_companions():
    needed = set(re.findall(r"\(NEEDED\).*\[(.+?)\.so", readelf("--dynamic")))
    assert "libc" in needed
    companions = {"libc", "libdl", "libm", "libpthread", "libgcc_s"}
    assert {name for name in needed - companions if not name.startswith("ld-linux")} == set()


def test_the_shim_exports_only_its_hooks():
    rows = [line.split() for line in readelf("--dyn-syms").splitlines()]
    defined = {row[7].split("@")[0] for row in rows if len(row) == 8 and row[6].isdigit()}
    gpu = r"(__|_Z\d+)?(cu|cuda|hip|roctx)[A-Z_]\w+|InitializeInjectionNvtx2"
    frameworks = r"_ZNK?(3c10|2at|5torch|3tsl)\w+|PyInit_memory|GetPjrtApi|TFE_Execute"
    loader = r"dlv?sym|dlmopen|dlclose|dl_iterate_phdr|__gmon_start__"
    process = rf"_[eE]xit|f?exec[lv]p?e?|{loader}|(__start_|__stop_)?memtrace_\w+"
    # The linker exports the bounds of the table of hooks, which no program refers to.
    assert {"execve", "dlsym"} <= defined
    assert [
        name for name in defined if not re.fullmatch(f"{gpu}|{frameworks}|{process}", name)
    ] == []
