"""Each hook, against real releases of PyTorch in both of libstdc++'s string ABIs."""

import json

import pytest

from pytorch.harness import CASES, assert_pool_matches, marked_line
from support import torch_python, trace_torch

SCRIPT = CASES / "other/hooks_exercise.py"
# The first two have the old string ABI. The third is the one that all other tests use.
VERSIONS = ["2.1.2", "2.6.0", "2.11.0", "2.16.0"]


class Traced:
    def __init__(self, version):
        self.version = version
        python = torch_python(version)
        self.run = trace_torch(SCRIPT, python=python)
        self.printed = json.loads(self.run.stdout)
        self.records = self.run.records()

    def of(self, kind, **fields):
        found = [r for r in self.records if r["e"] == kind and fields.items() <= r.items()]
        return sorted(found, key=lambda record: record.get("t", 0))

    def scopes(self, source):
        """Each scope as the names that lead to it. They must all be closed."""
        paths, path = [], []
        for scope in self.of("scope", source=source):
            if scope.get("op") == "pop":
                path.pop()
            else:
                path.append(scope["name"])
                paths.append("/".join(path))
        assert path == []
        return paths


@pytest.fixture(scope="module", params=VERSIONS)
def traced(request):
    return Traced(request.param)


def test_totals_and_steps(traced):
    report = traced.run.report()
    assert_pool_matches(report, [traced.printed["stats"]])
    assert report["summary"]["steps"] == 7


def test_the_version_is_logged_and_no_hook_is_missing(traced):
    assert traced.printed["version"].startswith(traced.version)
    assert traced.of("fact", key="torch_version")[0]["value"] == traced.printed["version"]
    assert [note for note in traced.of("note") if "PyTorch" in note["why"]] == []


def test_a_tensor_has_its_stream_and_requested_size(traced):
    [tensor] = [tensor for tensor in traced.of("tensor") if "stream" in tensor]
    assert int(tensor["stream"], 16) == traced.printed["side"]
    assert tensor["size"] == 12800
    assert tensor.get("requested") == (None if traced.version == "2.1.2" else 12345)


def test_each_dtype_has_its_name_and_each_way_to_make_a_tensor_its_shape(traced):
    shapes = {shape["id"]: shape for shape in traced.of("shape")}
    made = [shapes[tensor["shape"]] for tensor in traced.of("tensor") if "shape" in tensor]
    found = [[shape["dtype"], shape.get("dims", [])] for shape in made]

    assert len(traced.printed["shapes"]) > 15
    assert [shape for shape in traced.printed["shapes"] if shape not in found] == []


def test_a_layer_has_its_name_and_the_addresses_of_its_weights(traced):
    [layer] = traced.of("layer", name="layer")
    assert [int(address, 16) for address in layer["weights"]] == traced.printed["weights"]


def test_only_the_collectors_free_is_marked(traced):
    [tensor] = traced.of("tensor", size=77 * 512)
    teardown = traced.of("teardown")[0]["t"]
    frees = [free for free in traced.of("tensor_free", gc=True) if free["t"] < teardown]
    assert [free["ptr"] for free in frees] == [tensor["ptr"]]


def test_a_failure_and_the_new_settings_are_logged(traced):
    assert [failure["size"] for failure in traced.of("tensor_oom")] == [1 << 40]
    assert traced.of("fact", key="alloc_conf")[-1]["value"] == "max_split_size_mb:64"


def test_scopes_nest_however_they_end(traced):
    assert traced.scopes("torch") == [
        "before the GPU",
        *["größe", "Optimizer.step#SGD.step"] * 7,
        *["short", "short/long", "long"],
        *["handed over", "last"],
    ]


def test_backward_has_its_callers_line_and_ends_after_an_exception(traced):
    assert traced.scopes("backward") == ["backward"] * 8
    [stack] = traced.of("stack", id=traced.of("scope", source="backward")[0]["stack"])
    files = {code["id"]: code["file"] for code in traced.of("code")}
    lines = [(files[code], int(line, 16)) for code, line in stack["frames"] if code in files]
    assert lines[-1] == marked_line(SCRIPT, "backward")


def test_a_process_that_stays_on_the_cpu_leaves_nothing():
    script = (
        "import torch\n"
        "from torch.autograd.profiler import profile, record_function\n"
        "with record_function('step'), profile(profile_memory=True):\n"
        "    torch.ones(9, requires_grad=True).sum().backward()\n"
    )
    run = trace_torch("-c", script)
    assert list(run.folder.iterdir()) == []
    assert "memtrace" not in run.stderr
