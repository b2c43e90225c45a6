"""A log that outgrew its budget gets the findings of the same run in full."""

import functools
import json

import pytest

from support import PROGRAMS, analyze, compile_c, findings, trace, trace_torch, warnings

STEPS = 20_000


def is_folded(done):
    return b'"thinned"' in done.log.read_bytes()


def twins(run, budget="2M"):
    whole, folded = (run({"MEMTRACE_MAX_SIZE": size}) for size in ("1G", budget))
    assert (is_folded(whole), is_folded(folded)) == (False, True)
    return whole, folded


@functools.cache
def runs(fault):
    program = compile_c(PROGRAMS / "long_faults.c")
    return twins(lambda env: trace(program, fault, STEPS, env=env))


def gist(finding):
    lines = [(frame["function"], frame["line"]) for frame in finding["stack"]]
    return [finding[name] for name in ("kind", "severity", "count", "bytes")], lines


def assert_same_leak(whole, folded):
    [full], [thinned] = findings(whole, "leak"), findings(folded, "leak")
    assert gist(thinned) == gist(full)
    for name in ("bytes_per_step", "grown_bytes"):
        assert thinned["metrics"][name] == pytest.approx(full["metrics"][name], rel=0.1)


@pytest.mark.parametrize("fault", ["late", "very_late", "paused", "each_epoch"])
def test_a_leak_and_its_pace(fault):
    assert_same_leak(*(done.report() for done in runs(fault)))


@pytest.mark.parametrize("fault", ["late", "paused"])
def test_a_steady_pace_is_exact(fault):
    [leak] = findings(runs(fault)[1].report(), "leak")
    assert leak["metrics"]["bytes_per_step"] == 64 << 10


@pytest.mark.parametrize("fault", ["warm_up", "emptied"])
def test_memory_that_is_bounded_is_no_leak(fault):
    assert [warnings(done.report()) for done in runs(fault)] == [[], []]


@pytest.mark.parametrize(
    ("fault", "kind", "word"),
    [
        ("twice", "invalid_free", "double_free"),
        ("interior", "invalid_free", "interior_pointer"),
        ("unknown", "invalid_free", "unknown_pointer"),
        ("written", "use_after_free", "write"),
        ("read", "use_after_free", "read"),
    ],
)
def test_misuse_in_the_first_steps(fault, kind, word):
    [full], [thinned] = (findings(done.report(), kind) for done in runs(fault))
    assert (thinned["metrics"]["class"], thinned["count"]) == (word, 3)
    assert gist(thinned) == gist(full)
    assert (thinned["title"], thinned["related"]) == (full["title"], full["related"])


def test_the_growth_that_diff_compares():
    whole, folded = (done.report()["devices"][0]["growth_bytes"] for done in runs("late"))
    assert folded == pytest.approx(whole, rel=0.1)


def test_transfers_says_which_stretch_it_covers():
    _, folded = runs("late")
    view = json.loads(analyze("show", "transfers", "--format", "json", folded.log).stdout)
    [missing] = view["not_measured"]
    assert missing["what"] == "early detail"
    assert "The whole run has 8 copies." in missing["why"]


LATE_LEAK = """
import torch

layer = torch.nn.Linear(512, 512).cuda()
optimizer = torch.optim.Adam(layer.parameters())
outputs = []
for step in range(700):
    layer(torch.ones(32, 512, device="cuda")).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if step >= 540:
        outputs.append(torch.zeros(2 << 20, device="cuda"))
"""


def test_the_cause_of_a_failure_is_the_leak_that_began_late(tmp_path):
    script = tmp_path / "late_leak.py"
    script.write_text(LATE_LEAK)
    card = {"RIG_CAPACITY_MB": "1024"}
    whole, folded = (
        done.report() for done in twins(lambda env: trace_torch(script, env=env | card, status=1))
    )
    assert_same_leak(whole, folded)
    [failure] = findings(folded, "out_of_memory")
    assert failure["metrics"]["cause"] == "leak"
