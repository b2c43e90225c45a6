"""Each forecast against a real run. With `-s` it prints the errors of docs/what-if.md."""

import math

import pytest

from support import report_json

# Two batches for each model, from about a tenth of its limit on a card of 8 GiB.
BATCHES = {"llama": (2, 4), "gpt2": (2, 3), "resnet": (120, 160), "perceptron": (4500, 6000)}
MOST_ERROR = {"checkpointing": 0.05, "bf16": 0.15}
OPTIONS = {"checkpointing": ["--checkpointing"], "bf16": ["--dtype", "bf16"]}


def peak(case):
    return case.load("stats.json")[0]["allocated_bytes.all.peak"]


def fits(case):
    return case.load("stats.json")[0]["num_ooms"] == 0


def options(changes):
    return [word for it in changes.split() for word in OPTIONS.get(it, ["--optimizer", it])]


def fit(train, model, sizes, *more, words=""):
    return report_json("fit", *(f"{it}={train(model, it, words).log}" for it in sizes), *more)


def assert_is_the_limit(largest, run, slack=0.05):
    """Returns the real limit, as far as a few runs tell."""
    assert all(fits(run(size)) for size in {largest, largest - 1, largest * 49 // 50} - {0})
    beyond = math.floor(largest / (1 - slack)) + 1
    probes = sorted({largest + 1 + (beyond - largest - 1) * part // 4 for part in (0, 1, 4)})
    failure = next((size for size in probes if not fits(run(size))), None)
    assert failure, f"{largest} is too low"
    return failure - 1


@pytest.mark.parametrize(
    ("model", "sizes", "words"),
    [
        *((model, sizes, "") for model, sizes in BATCHES.items()),
        ("perceptron", (300, 600), ""),
        ("llama", (1, 2), ""),
        ("gpt2", (256, 384), "length"),
        ("resnet", (128, 192, 256), "length"),
    ],
)
def test_the_largest_size_and_its_peak(train, model, sizes, words):
    largest = fit(train, model, sizes, words=words)["largest"]
    real = assert_is_the_limit(largest, lambda size: train(model, size, words, status=None))
    answer = fit(train, model, sizes, "--size", largest, words=words)
    error = answer["peak_in_use_bytes"] / peak(train(model, largest, words)) - 1

    print(f"\n| {model} {words} | {sizes} | {largest} | at most {real} | {error:+.1%} |")
    assert answer["fits"] is True and abs(error) <= 0.02


@pytest.mark.parametrize("model", BATCHES)
def test_the_peak_after_a_change(train, model):
    size, errors = BATCHES[model][1], {}
    changes = ["checkpointing", "bf16", "sgd", "adafactor", "checkpointing bf16 sgd"]
    for change in changes + ["momentum", "adam-fused", "rmsprop"] * (model == "perceptron"):
        answer = report_json("what-if", train(model, size).log, *options(change))
        assert answer["fits"] is True
        errors[change] = answer["peak_in_use_bytes"] / peak(train(model, size, change)) - 1
    adam = report_json("what-if", train(model, size, "sgd").log, "--optimizer", "adam")
    errors["adam"] = adam["peak_in_use_bytes"] / peak(train(model, size)) - 1

    print(f"\n| {model} |", " | ".join(f"{key} {error:+.1%}" for key, error in errors.items()), "|")
    allowed = {key: max(MOST_ERROR.get(word, 0.02) for word in key.split()) for key in errors}
    assert {key: error for key, error in errors.items() if abs(error) > allowed[key]} == {}


def test_a_checkpointed_block_that_ends_in_a_relu(train):
    answer = report_json("what-if", train("segmenter", 16).log, "--checkpointing")
    real = peak(train("segmenter", 16, "checkpointing"))

    assert answer["peak_in_use_bytes"] == pytest.approx(real, rel=0.02)


@pytest.mark.parametrize(
    ("model", "change", "slack"),
    [("llama", "checkpointing", 0.25), ("resnet", "bf16", 0.15), ("gpt2", "sgd", 0.05)],
)
def test_fit_combines_with_a_change_and_a_card(train, model, change, slack):
    largest = fit(train, model, BATCHES[model], *options(change), "--capacity", "12G")["largest"]
    real = assert_is_the_limit(
        largest, lambda size: train(model, size, change, card=12288, status=None), slack
    )
    print(f"\n| {model} {change} | {largest} | at most {real} |")


def test_what_expandable_segments_add(train):
    [device] = fit(train, "resnet", BATCHES["resnet"])["devices"]
    largest, settings = device["largest_with_expandable_segments"], "expandable_segments:True"

    assert largest > device["largest"]
    assert_is_the_limit(largest, lambda size: train("resnet", size, settings=settings, status=None))
