"""`show layers`, and the layers in `show tensors`, against what PyTorch says of its models."""

import json
import math
import re

import pytest

from pytorch.harness import CASES, MIB, marked_line, transformers
from see.exports import tables
from support import analyze, findings, report_json, torch_python, trace_torch

ITEM_BYTES = {"float32": 4, "int64": 8, "bool": 1}
TOP = "LlamaForCausalLM"


def view(log, name, *options):
    [device] = report_json("show", name, log, *options)["devices"]
    return device


def layers(log, *options):
    return {row["path"]: row for row in view(log, "layers", *options)["layers"]}


@pytest.fixture(scope="module", params=["2.6.0", "2.11.0", "2.16.0"])
def tracked(request):
    python = torch_python(request.param)
    env = {"PYTHONPATH": transformers()}
    run = trace_torch(CASES / "other/llama.py", 3, "track", python=python, env=env)
    return run.log, json.loads((run.folder / "figures.json").read_text())


@pytest.fixture(scope="module")
def llama(run_case):
    return lambda *words, **env: run_case("other/llama.py", *words, path=[transformers()], env=env)


def test_nearly_every_byte_has_a_shape_that_fits_its_request(tracked):
    device = view(tracked[0], "tensors", "--step", 3)
    shaped = [row for row in device["tensors"] if row["shape"] is not None]

    assert sum(row["bytes"] for row in device["tensors"]) == device["in_use_bytes"]
    assert sum(row["bytes"] for row in shaped) > 0.9 * device["in_use_bytes"]
    for row in shaped:
        each = math.prod(row["shape"]) * ITEM_BYTES[row["dtype"]]
        assert max(each, 512) * row["blocks"] == row["requested_bytes"], row


def test_activations_agree_with_pytorchs_tracker(tracked):
    log, figures = tracked
    found = layers(log, "--step", 3)

    for number, expected in enumerate(figures["activations"]):
        layer = found[f"{TOP}.model.layers.{number}"]
        assert layer["class"] == "LlamaDecoderLayer"
        assert layer["categories"]["activations"] == pytest.approx(expected, rel=0.05)


def assert_weights_are_placed(found, figures, **copies):
    """The pool may round a block up by as much as 1 MiB, so this goes by the requests."""
    for name, size in figures["parameters"].items():
        rows = [
            row for row in found if f"{row['layer']}.".startswith(f"{TOP}.{name}".strip(".") + ".")
        ]
        for category, count in copies.items():
            total = sum(row["requested_bytes"] for row in rows if row["category"] == category)
            assert total == pytest.approx(count * size, abs=2048), (name, category)


def test_each_version_places_its_parameters(tracked):
    log, figures = tracked
    assert_weights_are_placed(view(log, "tensors", "--step", 3)["tensors"], figures, parameters=1)


@pytest.mark.parametrize(("budget", "events"), [("2G", "all"), ("4M", "all"), ("2G", "memory")])
def test_weights_gradients_and_state_go_to_their_layers(llama, budget, events):
    case = llama("30", "one-token", MEMTRACE_MAX_SIZE=budget, MEMTRACE_EVENTS=events)
    device = view(case.log, "tensors")

    assert (device["detail_from_ns"] is not None) == (budget == "4M")
    assert_weights_are_placed(
        device["tensors"], case.load("figures.json"), parameters=1, gradients=1, optimizer_state=2
    )


def test_gradients_of_one_size_go_to_the_right_layers(llama):
    rows = view(llama("30", "one-token", MEMTRACE_MAX_SIZE="2G").log, "tensors")["tensors"]
    gradients = [row for row in rows if row["category"] == "gradients" and ".mlp." in row["layer"]]

    # They are paired by their order alone, so their dims are evidence.
    assert {(row["layer"].split(".")[-1], *row["shape"]) for row in gradients} == {
        ("down_proj", 512, 1408),
        ("gate_proj", 1408, 512),
        ("up_proj", 1408, 512),
    }


def test_a_fold_keeps_the_shapes_and_layers_of_the_peak(llama):
    def rows(budget):
        tensors = view(llama("30", MEMTRACE_MAX_SIZE=budget).log, "tensors")["tensors"]
        return sorted(json.dumps({**row, "site": None}) for row in tensors)

    assert rows("4M") == rows("2G")


def test_a_checkpoint_adds_no_model_and_no_pass(llama):
    found = layers(llama("3", "checkpointing").log)

    assert [(path, row["forward_passes"]) for path, row in found.items() if "." not in path] == [
        (TOP, 3)
    ]


def test_autocasts_copies_of_weights(llama):
    case = llama("3", "autocast")
    sizes = case.load("figures.json")["parameters"]
    rows = [row for row in view(case.log, "tensors")["tensors"] if row["layer"]]
    copies = [row for row in rows if row["category"] == "autocast_weights"]

    linear = sum(size for name, size in sizes.items() if name.endswith(("_proj", "lm_head")))
    assert sum(row["requested_bytes"] for row in copies) == linear / 2
    assert {row["dtype"] for row in copies} == {"bfloat16"}


def test_the_kv_cache_of_transformers(llama):
    case = llama("generate")
    [cache] = [it for it in view(case.log, "peak")["categories"] if it["category"] == "kv_cache"]

    # At the peak, one of the eight tensors is there beside the one that replaces it.
    assert 1 <= cache["bytes"] / case.load("figures.json")["kv_cache"] <= 9 / 8
    assert layers(case.log)[TOP]["forward_passes"] == 12


def test_the_text_folds_like_layers(llama):
    log = llama("30", MEMTRACE_MAX_SIZE="2G").log

    assert "layers.0 to 3  4 x LlamaDecoderLayer" in analyze("show", "layers", log).stdout
    assert "model.layers.*.mlp.up_proj" in analyze("show", "tensors", log).stdout


def modules(run_case, name, **options):
    return run_case("other/modules.py", name, **options)


def test_a_cache_that_is_written_by_hand(run_case):
    case = modules(run_case, "decode")
    rows = view(case.log, "tensors")["tensors"]

    assert {row["layer"] for row in rows if row["category"] == "kv_cache"} == {
        "Decoder.blocks.0",
        "Decoder.blocks.1",
    }


@pytest.mark.parametrize("name", ["terse", "patched"])
def test_self_and_forward_may_have_other_names(run_case, name):
    assert set(layers(modules(run_case, name).log)) == {"Terse", "Terse.inner"}


def test_data_with_the_size_of_an_earlier_weight_is_no_parameter(run_case):
    rows = view(modules(run_case, "sweep").log, "tensors")["tensors"]

    assert [row["category"] for row in rows if row["shape"] == [8192, 512]] == ["other"]


def test_skip_connections_are_no_cache(run_case):
    rows = view(modules(run_case, "skips").log, "tensors")["tensors"]

    assert {row["category"] for row in rows if row["operator"] == "aten::cat"} == {"activations"}


def test_a_reused_address_credits_no_other_module(run_case):
    case = modules(run_case, "reuse")
    assert case.load("reused.json") > 0, "no module took a freed one's address"
    rows = view(case.log, "tensors")["tensors"]

    made_by = {row["shape"][0]: row["layer"] for row in rows if len(row["shape"] or []) == 1}
    for size, name in case.load("expected.json"):
        assert made_by[size] == name, size
    for size in range(1002, 1400, 10):
        assert (made_by[size][:4], made_by[size + 1][:5]) == ("Make", "Other")


def test_a_name_that_is_not_in_the_source_stays_out_of_the_log(run_case):
    case = modules(run_case, "secret")

    assert set(layers(case.log)) == {"Heads", "Heads.heads.shared", "Heads.heads.#1"}
    assert b"alice" not in case.log.read_bytes()


def test_shapes_and_layers_can_be_left_out_of_the_log(run_case):
    case = modules(run_case, "frozen", env={"MEMTRACE_SHAPES": 0})

    assert not re.search(rb'"e":"(shape|layer)"', case.log.read_bytes())
    assert "MEMTRACE_SHAPES" in analyze("show", "tensors", case.log).stdout
    case.assert_totals_match()


def test_endless_shapes_and_modules_stay_within_the_budget(run_case):
    case = modules(run_case, "endless", env={"MEMTRACE_MAX_SIZE": "1M"})

    assert case.report["summary"]["complete"]
    assert "some shapes" in [note["what"] for note in case.report["not_measured"]]
    case.assert_totals_match()


def test_frozen_weights_leave_gradients_in_no_layer(run_case):
    rows = view(modules(run_case, "frozen").log, "tensors")["tensors"]
    placed = {(row["category"], row["layer"]) for row in rows if row["shape"] == [2048, 2048]}

    assert {layer for category, layer in placed if category == "optimizer_state"} == {None}
    assert ("parameters", "Sequential.1") in placed


def test_findings_a_failure_and_holders_say_what_the_tensor_is(run_case):
    case = modules(run_case, "leak_and_fail")
    [leak], [failure] = (findings(case.report, kind) for kind in ("leak", "out_of_memory"))

    expected = {"dtype": "float32", "operator": "aten::linear", "layer": "Net.head"}
    assert leak["tensor"] == {"shape": [256, 8192], **expected}
    assert failure["tensor"] == {"shape": [1 << 20, 8192], **expected}
    assert case.report["devices"][0]["holders"][0]["tensor"]["dtype"] == "float32"
    assert "[256, 8192] float32 from aten::linear in Net.head" in case.text


def test_compiled_gradients_are_gradients_from_the_line_of_backward(run_case):
    case = modules(run_case, "compiled")
    rows = [row for row in view(case.log, "tensors")["tensors"] if row["category"] == "gradients"]
    _, line = marked_line(case.script, "backward")

    assert sum(row["requested_bytes"] for row in rows) == pytest.approx(32 * MIB, rel=0.01)
    assert {row["site"] for row in rows} == {f"compiled backward from modules.py:{line} in train"}


def test_fsdps_backward_has_the_line_of_backward(run_case):
    case = modules(run_case, "sharded")
    _, line = marked_line(case.script, "backward")
    sites = {finding["site"]["label"] for finding in case.report["findings"] if finding["site"]}

    assert f"FSDP backward from modules.py:{line} in train" in sites
    assert all("modules.py" in site for site in sites), sites


def test_the_table_of_blocks_says_what_each_tensor_is(run_case):
    query = tables(modules(run_case, "leak_and_fail").log)
    kinds = "select distinct category, shape, dtype, operator from blocks where layer = 'Net.head'"

    assert set(query(kinds)) >= {
        ("activations", "[256, 8192]", "float32", "aten::linear"),
        ("parameters", "[8192, 16]", "float32", "aten::to"),
    }
