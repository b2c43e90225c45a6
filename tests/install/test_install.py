"""The ways to install, each tried from outside the checkout.

They package the binaries under test, since building them again would take minutes.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support import (
    ROOT,
    TESTS,
    WORKLOADS,
    analyzer,
    compile_c,
    new_folder,
    run,
    run_torch,
    torch_python,
)

PROGRAM = TESTS / "programs/sites/two_leaks.cpp"
FIND_THE_LEAK = """
import memtrace
leak = memtrace.check_leaks("run.ndjson")[0]
print(leak.site, memtrace.shim_path())
"""


@pytest.fixture(scope="module")
def prebuilt():
    """Variables under which `cargo build --release` takes the binaries that are already built."""
    folder = new_folder()
    (folder / "release").symlink_to(analyzer().parent)
    cargo = folder / "cargo"
    cargo.write_text('#!/bin/sh\ntest "$*" = "build --release --locked" -a -f Cargo.lock\n')
    cargo.chmod(0o755)
    return {"PATH": f"{folder}:/usr/bin:/bin", "CARGO_TARGET_DIR": folder}


@pytest.fixture(scope="module")
def repository():
    """A git repository of the checkout as it is now, committed or not."""
    folder = new_folder()
    listed = run("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in filter(lambda name: (ROOT / name).is_file(), listed.stdout.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "test"]:
        run("git", *command, folder=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(prebuilt, repository):
    built = run(sys.executable, "-m", "pip", "wheel", f"git+file://{repository}", env=prebuilt)
    (wheel,) = built.folder.glob("gpu_memtrace-*-py3-none-linux_*.whl")
    return wheel


def pip_install(*arguments):
    run(sys.executable, "-m", "pip", *arguments, env={"PIP_NO_INDEX": 1, "PIP_NO_COMPILE": 0})


def test_a_fresh_environment_traces_pytorch_and_finds_the_leak_from_python(wheel):
    prefix = new_folder()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    pip_install("--python", prefix / "bin/python", "install", wheel)
    # The recording goes through `run_torch`, which gives it the simulator's PyTorch libraries.
    record = "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"
    command = [prefix / "bin/memtrace-analyze", "record", "--", torch_python()]
    traced = run_torch("-c", record, *command, WORKLOADS / "leak_loss_list.py")

    found = run(prefix / "bin/python", "-c", FIND_THE_LEAK, folder=traced.folder)
    assert found.stdout == f"leak_loss_list.py:23 in <module> {prefix}/bin/libmemtrace.so\n"


def test_a_target_folder_works_with_nothing_on_the_path(wheel):
    target = new_folder()
    pip_install("install", "--target", target, wheel)
    traced = run(compile_c(PROGRAM), preload=[target / "bin/libmemtrace.so"])

    env = {"PYTHONPATH": target, "PATH": "/usr/bin:/bin"}
    found = run(sys.executable, "-c", FIND_THE_LEAK, folder=traced.folder, env=env)
    assert found.stdout.endswith(f"in solver::forget {target}/bin/libmemtrace.so\n")


def test_the_install_script_prints_the_one_line_that_makes_the_short_commands_work(prebuilt):
    prefix = new_folder() / "my tools"
    printed = run(ROOT / "scripts/install", prefix, env=prebuilt).stdout
    (line,) = re.findall(r"^ +(export .*)", printed, re.MULTILINE)

    job = f"{line}\nLD_PRELOAD=libmemtrace.so {compile_c(PROGRAM)} && memtrace-analyze run.ndjson"
    assert "two_leaks.cpp" in run("bash", "-c", job).stdout
    again = run("bash", "-c", f'{line}\n{ROOT}/scripts/install "{prefix}"', env=prebuilt)
    assert "export" not in again.stdout

    completions = prefix / "share/bash-completion/completions/memtrace-analyze"
    assert "--fail-on" in completions.read_text()
    assert sum(len(files) for _, _, files in os.walk(prefix)) == 5
