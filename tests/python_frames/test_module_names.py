"""The names of a model's modules, read from each real interpreter's dicts."""

import json
from pathlib import Path

import pytest

from python_frames.test_frames import VERSIONS
from support import compile_c, conda_prefix, report_json, trace

HERE = Path(__file__).parent


def names_in_log(records):
    layers = {record["id"]: record for record in records if record["e"] == "layer"}

    def path(layer):
        own = layer.get("name") or layer["class"]
        return f"{path(layers[layer['parent']])}.{own}" if "parent" in layer else own

    return {str(it["size"]): path(layers[it["layer"]]) for it in records if it["e"] == "tensor"}


@pytest.mark.parametrize("version", VERSIONS)
def test_each_tensor_has_the_place_that_its_module_had_then(version):
    library = compile_c(HERE / "report_tensor.c", "-shared", "-fPIC", "-std=gnu2x")
    run = trace(
        conda_prefix(f"python={version}") / "bin/python", HERE / "layers_program.py", library
    )
    expected = json.loads(run.stdout)
    last = str(len(expected))

    assert names_in_log(run.records()) == {**expected, last: "Derived"}
    [device] = report_json("show", "tensors", run.log)["devices"]
    assert "Derived" not in {row["layer"] for row in device["tensors"]}
