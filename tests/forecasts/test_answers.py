"""What `fit`, `what-if` and a failure say, and where they decline to."""

import os
import re

import pytest

from forecasts.test_errors import fit, peak
from support import analyze, analyzer, findings, report_json, run, simulator, torch_python
from support.running import TORCH_ENV


@pytest.mark.parametrize(
    ("runs", "why"),
    [
        ({2: "llama 2", 3: "gpt2 3"}, "come from code that did not run"),
        ({2: "llama 2", 4: "llama 4 sgd"}, "differ in their optimizer state"),
        ({2: "llama 2", 4: "llama 4 bf16"}, "come from code that did not run"),
        ({2: "llama 4", 4: "llama 2"}, "shrink as the size grows"),
        ({2: "llama 2", 4: "llama 2"}, "no tensor is larger at 4 than at 2"),
        ({2: "llama 2 ragged", 4: "llama 4 ragged"}, "Pad each batch"),
        ({2: "llama 2", 32: "llama 32"}, "ran out of memory at 32"),
    ],
)
def test_runs_that_do_not_pair_up_get_no_number(train, runs, why):
    logs = [f"{size}={train(words, status=None).log}" for size, words in runs.items()]
    done = analyze("fit", *logs, status=2)
    assert why in done.stderr and done.stdout == ""


def test_an_epoch_has_fewer_steps_at_a_larger_batch(train):
    by_epoch = fit(train, "llama", (4, 8), words="epoch")
    assert by_epoch["largest"] == fit(train, "llama", (2, 4))["largest"]


def test_a_run_that_died_is_left_out(train):
    logs = [f"{size}={train('llama', size, status=None).log}" for size in (2, 4, 32)]
    text = " ".join(analyze("fit", *logs, "--size", 32).stdout.split())

    assert "every size up to 16 fits" in text and "A size of 32 does not fit" in text
    assert "ran out of memory at 32" in text


def test_room_is_left_for_the_context(train):
    logs = [f"{it}={train('llama', it, env={'RIG_CONTEXT_MB': 1500}).log}" for it in (2, 4)]
    largest = report_json("fit", *logs)["largest"]

    assert largest < fit(train, "llama", (2, 4))["largest"]
    train("llama", largest, env={"RIG_CONTEXT_MB": 1500})
    train("llama", largest + 1, env={"RIG_CONTEXT_MB": 1500}, status=1)


def levers(case):
    [failure] = findings(case.report, "out_of_memory")
    return failure, {lever["lever"]: lever for lever in failure["forecasts"]}


def test_a_failure_in_a_later_step_has_each_levers_figure(train):
    failure, figures = levers(train("llama 18", status=1))

    assert list(figures) == ["checkpointing", "half the batch"]
    assert re.search(r"checkpointing: about [\d.]+ GiB, fits\.$", failure["suggestions"][0])
    for lever, real in [("checkpointing", "llama 18 checkpointing"), ("half the batch", "llama 9")]:
        assert figures[lever]["fits"] is True
        assert figures[lever]["peak_in_use_bytes"] == pytest.approx(peak(train(real)), rel=0.05)


def test_a_failure_in_the_optimizers_first_step(train):
    _, figures = levers(train("llama 1", card=1800, status=1))

    for lever, real in [("bfloat16", "llama 1 bf16"), ("adafactor", "llama 1 adafactor")]:
        real = peak(train(real, card=1800))
        assert figures[lever]["fits"] is True
        assert figures[lever]["peak_in_use_bytes"] == pytest.approx(real, rel=0.05)


def test_a_failure_in_the_first_forward_pass_promises_nothing(train):
    case = train("llama 32", status=1)
    failure, figures = levers(case)

    assert [(lever["whole"], lever["fits"]) for lever in figures.values()] == [(False, None)] * 2
    assert "up to the failure" in failure["suggestions"][0]
    assert report_json("what-if", case.log, "--checkpointing")["fits"] is None


def test_the_command_that_a_failure_prints_finds_the_batch(tmp_path):
    (tmp_path / "job.py").write_text(
        "import sys, torch\n"
        "net = torch.nn.Sequential(*[torch.nn.Linear(2048, 2048) for _ in range(4)]).cuda()\n"
        "net(torch.empty(int(sys.argv[1]), 256, 2048, device='cuda')).mean().backward()\n"
        "print('done')\n"
    )
    python = torch_python()
    path = f"{analyzer().parent}:{python.parent}:{os.environ['PATH']}"
    env = {**TORCH_ENV, "PATH": path, "RIG_CAPACITY_MB": 1024}

    def shell(command, status=0):
        return run(
            "sh", "-c", command, folder=tmp_path, env=env, gpu=simulator(python), status=status
        )

    shell("memtrace-analyze record -- python job.py 200", status=1)
    [command] = re.findall(r"`(memtrace-analyze fit .+)`", analyze(tmp_path / "run.ndjson").stdout)
    answer = shell(command)
    [largest] = re.findall(r"every size up to (\d+) fits", answer.stdout)

    assert "done" in answer.stderr and "done" not in answer.stdout
    shell(f"python job.py {largest}")
    assert (
        "failed at size 2" in shell("memtrace-analyze fit --try 2,4 -- false {}", status=2).stderr
    )


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("fit 2=a.ndjson", "2 values required"),
        ("fit a.ndjson b.ndjson", "as in 4=run.ndjson"),
        ("fit 0=a.ndjson 2=b.ndjson", "a whole number from 1"),
        ("fit --try 2,4 -- true", "has no {}"),
        ("what-if a.ndjson --optimizer lamb", "one of sgd,"),
        ("what-if a.ndjson --dtype int8", "one of bfloat16,"),
    ],
)
def test_a_bad_question_is_refused(words, why):
    assert why in analyze(*words.split(), status=2).stderr


def test_a_run_that_is_checkpointed_cannot_be_again(train):
    done = analyze("what-if", train("llama 4 checkpointing").log, "--checkpointing", status=2)
    assert "is checkpointed" in done.stderr
