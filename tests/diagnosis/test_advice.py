"""Applies each fix that a report advises to the real library, and the fault goes away."""

import re

import pytest

from diagnosis.harness import HERE, warnings
from support import ROOT, compile_c, trace

ADVICE = HERE / "advice"
SMALL_CARD = {"RIG_CAPACITY_MB": 512}

# A scenario, words of the advice that it must get, and the fixes that those name.
KEPT = [
    ("graphs", "keeps each pass's autograd graph", "item detach no_grad"),
    ("retained_graphs", "drop `retain_graph=True`", "detach"),
    ("kv_caches", "each request's KV cache", "drop latest"),
    ("models", "Each model outlives its turn", "drop cpu"),
    ("weight_copies", "Each copy of the weights", "best cpu"),
    ("gradients", "each step's gradient", "item cpu"),
    ("pinned", "each step's pinned tensor", "drop pageable"),
    ("hook", "forward hook", "cpu clear remove"),
    ("metric", "`reset()`", "reset cpu"),
    ("metric_of_outputs", "`reset()`", "reset cpu"),
    ("view", "`.clone()` it", "clone"),
    ("results", "bound the container", "cpu item bound"),
    ("lightning_outputs", "`on_validation_epoch_end`", "cpu clear"),
    ("gathered", "each batch's result on the host", "cpu reduce"),
    ("predictions", "`eval_accumulation_steps=1`", "host reduce"),
    ("listed_predictions", "`eval_accumulation_steps=1`", "host reduce"),
    ("concatenation", "`torch.cat` in a loop", "list latest"),
]
# The same, where a census shows the holder.
HELD = [
    ("kept results", "Store `.detach().cpu()` or `.item()` there", "cpu item bound"),
    ("kept view", "Store a `.clone()` of each", "clone"),
    ("kept metric", "belongs to a metric", "reset cpu"),
    ("held hook", "A hook keeps them", "remove cpu"),
    ("held cache", "`cache_clear()`", "clear plain"),
    ("held errors", "Keep `str(error)` in the exception's place", "text"),
    ("held garbage", "Break the cycle", "weak collect"),
    ("held queue", "a lower `maxlen`", "short cpu"),
]
STREAMS = [
    ("new_streams", "Make one `torch.cuda.Stream()`", "shared"),
    ("workspaces", "Make one `torch.cuda.Stream()`", "shared"),
    ("recorded", "Drop the `record_stream`", "wait"),
]
# The same, with the failure's cause.
FAILURES = [
    ("failures long_generation", "growth", "`max_new_tokens`", "shorter fewer"),
    ("failures own_kv_cache", "growth", "keep only the latest tokens", "fewer latest"),
    ("failures torch_load", "dead_blocks", "`map_location=", "cpu"),
    ("failures safetensors_load", "dead_blocks", "`load_file`", "cpu"),
    ("failures traceback", "dead_blocks", "`except` block", "text"),
    ("failures earlier_model", "dead_blocks", "An earlier model", "drop cpu"),
    ("failures training", "demand", "Use a smaller batch", "batch"),
    ("failures training", "demand", "`torch.utils.checkpoint`", "checkpoint"),
    ("failures transformers_training", "demand", "`model.gradient_checkpointing_enable()`", "on"),
    ("failures trainer_training", "demand", "`per_device_train_batch_size`", "batch"),
    ("failures trainer_training", "demand", "`gradient_checkpointing=True`", "checkpoint"),
    ("failures lightning_training", "demand", "`accumulate_grad_batches`", "batch"),
    ("failures trainer_evaluation", "demand", "`per_device_eval_batch_size`", "batch"),
    ("failures trainer_state", "demand", "Set `optim=", "adafactor fewer"),
    ("failures state", "demand", "`torch.optim.Adafactor`", "adafactor sgd fewer"),
    ("failures temporaries", "demand", "`fused=True`", "fused loop"),
    ("failures parameters", "demand", "`dtype=torch.bfloat16`", "narrow"),
    ("inference with_gradients", "demand", "`torch.inference_mode()`", "no_grad inference_mode"),
    ("inference large_batch", "demand", "one piece after another", "pieces"),
]


def follow(run_script, scenario, words, fixes, env=None, status=0):
    """Returns the one warning of the faulty run."""
    file, name = scenario.split()
    faulty = run_script(ADVICE / f"{file}.py", name, env=env, status=status)
    assert len(warnings(faulty.report)) == 1, faulty.text
    [warning] = warnings(faulty.report)
    assert words in " ".join(warning["suggestions"]), faulty.text
    for fix in fixes.split():
        fixed = run_script(ADVICE / f"{file}.py", name, fix, env=env)
        assert warnings(fixed.report) == [], f"{fix}: {fixed.text}"
    return warning


@pytest.mark.parametrize(("name", "words", "fixes"), KEPT, ids=[row[0] for row in KEPT])
def test_what_piles_up(run_script, name, words, fixes):
    assert words in follow(run_script, f"kept {name}", words, fixes)["suggestions"][0]


@pytest.mark.parametrize(("scenario", "words", "fixes"), HELD, ids=[row[0] for row in HELD])
def test_advice_follows_the_holder(run_script, scenario, words, fixes):
    assert (
        len(follow(run_script, scenario, words, fixes, {"MEMTRACE_HOLDERS": 1})["suggestions"]) == 1
    )


@pytest.mark.parametrize(("name", "words", "fixes"), STREAMS, ids=[row[0] for row in STREAMS])
def test_what_streams_reserve(run_script, name, words, fixes):
    warning = follow(run_script, f"streams {name}", words, fixes, {"RIG_PENDING_QUERIES": 30})
    assert warning["kind"] == "pool_inefficiency"


@pytest.mark.parametrize(
    ("scenario", "cause", "words", "fixes"), FAILURES, ids=[row[0] for row in FAILURES]
)
def test_a_failure(run_script, scenario, cause, words, fixes):
    warning = follow(run_script, scenario, words, fixes, SMALL_CARD, status=1)
    assert warning["metrics"]["cause"] == cause


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("plain", "`cudaFree`"),
        ("pinned", "`cudaFreeHost`"),
        ("pooled", "`cudaFreeAsync`"),
        ("array", "`cuArrayDestroy`"),
        ("mapped", "`cuMemUnmap`"),
        ("objects", "Erase each from its container"),
    ],
)
def test_a_native_leak(kind, words):
    program = compile_c(ADVICE / "native.cpp", "-g")
    [leak] = warnings(trace(program, kind).report())
    assert words in leak["suggestions"][0]
    assert warnings(trace(program, kind, "fixed").report()) == []


def test_every_row_of_advice_is_followed_here():
    source = (ROOT / "analyzer/src/frameworks/pytorch/advice.rs").read_text()
    texts = re.findall(r'"((?:[^"\\]|\\.)+)"', re.sub(r"\\\n\s*", "", source))
    followed = [row[-2] for row in KEPT + HELD + STREAMS + FAILURES]
    assert len(texts) > 30
    assert [text for text in texts if not any(words in text for words in followed)] == []
