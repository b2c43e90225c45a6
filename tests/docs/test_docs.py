"""Runs the commands in the README and the manual, and follows their links."""

import os
import re
import shutil
import textwrap

import pytest

from support import (
    PROGRAMS,
    ROOT,
    WORKLOADS,
    analyzer,
    compile_c,
    debian_program,
    run,
    run_torch,
    shim,
    simulator,
    torch_python,
    trace_torch,
)

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"^ *(<!-- not run: [^\n]+ -->\n *)?```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL
)
SNAPSHOT = """
import torch
torch.cuda.memory._record_memory_history(stacks="python")
kept = [torch.ones(1 << 20, device="cuda") for _ in range(4)]
torch.cuda.memory._dump_snapshot("snapshot.pickle")
"""


def name(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    found = BLOCK.findall(page.read_text())
    return [textwrap.dedent(text) for excuse, its, text in found if its == language and not excuse]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with the files that the manual's commands name."""
    folder = tmp_path_factory.mktemp("desk")
    shutil.copy(WORKLOADS / "fragment_oom.py", folder / "train.py")
    settings = {"RIG_CAPACITY_MB": 1800, "MEMTRACE_OUTPUT": "oom.ndjson", "MEMTRACE_HOLDERS": 1}
    trace_torch("train.py", folder=folder, env=settings, status=1)
    shutil.copy(WORKLOADS / "leak_loss_list.py", folder / "train.py")
    trace_torch("train.py", folder=folder)
    run_torch("-c", SNAPSHOT, folder=folder)
    (folder / "old").mkdir()
    shutil.copy(folder / "run.ndjson", folder / "old")
    shutil.copy(compile_c(PROGRAMS / "faults/leak.c"), folder / "app")
    shutil.copy(ROOT / "tests/device/exports/raw.csv", folder)
    (folder / "memtrace.toml").write_text(blocks(ROOT / "docs/ci.md", "toml")[0])
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=name)
def test_the_commands_work(page, desk, tmp_path):
    folder = shutil.copytree(desk, tmp_path / "desk")
    programs = [analyzer(), torch_python(), debian_program("jq")]
    env = {
        "PATH": ":".join([*(str(program.parent) for program in programs), os.environ["PATH"]]),
        "LD_LIBRARY_PATH": f"{simulator(torch_python())}:{shim().parent}",
    }
    for commands in blocks(page, "sh"):
        run("bash", "-eo", "pipefail", "-c", commands, folder=folder, env=env)


def test_the_example_config_file_is_valid(desk):
    run(analyzer(), "run.ndjson", "--config", "memtrace.toml", folder=desk)


def test_the_walk_through_quotes_real_output(desk):
    output = "".join(
        run(analyzer(), *command, "oom.ndjson", folder=desk).stdout for command in ([], ["what-if"])
    )
    # The script has been replaced since, and a report quotes no line of a changed file.
    quoted = "".join(blocks(ROOT / "docs/out-of-memory.md", "text")).splitlines()
    assert [
        line for line in quoted if line != "..." and "| " not in line and line not in output
    ] == []


def test_the_demo_finds_its_leak():
    output = run(ROOT / "scripts/demo", analyzer().parent, gpu=False).stdout
    assert "1. critical leak: Leaks 16.0 MiB a step" in output


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere_and_blocks_name_their_language(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)

    assert broken == []
    assert blocks(page, "") == []
