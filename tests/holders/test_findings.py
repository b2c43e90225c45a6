"""What the report says with censuses, and without."""

import os
import re
import shutil

import pytest

from holders.harness import PROGRAMS, record
from pytorch.harness import MIB
from support import analyze, analyzer, findings, report_json, run, simulator, torch_python, warnings


@pytest.fixture
def torch(runners):
    return runners("torch-2.11.0")


def test_leaks_with_one_holder_are_one_finding(torch):
    [leak] = findings(record(torch, "queues.py 0").report, "leak")

    assert leak["title"] == "Leaks 6.00 MiB a step, held by history[*] (60 tensors, 180 MiB)"
    assert [(it["path"], it["blocks"], it["bytes"]) for it in leak["held_by"]] == [
        ("history[*]['doubled']", 30, 120 * MIB),
        ("history[*]['halved']", 30, 60 * MIB),
    ]
    assert leak["suggestions"][0].startswith("`history` keeps")


def test_a_queue_that_is_still_filling_is_no_leak(torch):
    report = record(torch, "queues.py 100").report
    [filling] = findings(report, "growth_trend")

    assert (warnings(report), findings(report, "leak")) == ([], [])
    assert filling["title"].startswith("A queue of 100 fills by 6.00 MiB a step, up to 600 MiB")


def test_a_queue_that_the_card_cannot_hold_is_a_warning(torch):
    [warning] = warnings(record(torch, "queues.py 2000").report)
    assert warning.startswith("warning growth_trend: A queue of 2,000")


def test_a_folded_log_keeps_its_holders(torch):
    case = record(torch, "long_job.py", MEMTRACE_MAX_SIZE="1M")
    [leak] = findings(case.report, "leak")

    assert case.report["processes"][0]["detail_from_ns"]
    assert leak["held_by"][0]["path"] == "checkpoints[*]"


def test_without_censuses_a_leak_ends_with_the_command_that_takes_them(tmp_path):
    shutil.copy(PROGRAMS / "blocks.py", tmp_path)
    (tmp_path / "my job.py").write_text(
        "from blocks import block\nkept = []\nfor _ in range(30):\n    kept.append(block(4))\n"
    )
    python = torch_python()
    env = {"PATH": f"{analyzer().parent}:{python.parent}:{os.environ['PATH']}"}

    def follow(command):
        run("sh", "-c", command, folder=tmp_path, env=env, gpu=simulator(python))
        return findings(report_json(tmp_path / "run.ndjson"), "leak")[0]

    leak = follow("memtrace-analyze record -- python 'my job.py'")
    [command] = re.findall(r"`(.+)`$", leak["suggestions"][-1])

    assert leak["held_by"] is None
    assert command in analyze(tmp_path / "run.ndjson").stdout
    assert command in analyze("show", "holders", tmp_path / "run.ndjson").stdout
    assert follow(command)["held_by"][0]["path"] == "kept[*]"
