"""A census gives the path that a person would write, on each Python and each PyTorch."""

import signal

import pytest

from holders.harness import holders, mib_by_path, printed, record
from python_frames.test_frames import VERSIONS
from pytorch.harness import MIB
from support import findings

NO_HOLDER = "no Python holder found"
TORCHES = ["torch-2.6.0", "torch-2.11.0", "torch-2.16.0"]
# With it, the pool gives each block just the size that was asked for.
EXACT = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}


@pytest.fixture(params=TORCHES)
def torch(request, runners):
    return runners(request.param)


@pytest.fixture(params=TORCHES + [f"python-{version}" for version in VERSIONS])
def python(request, runners):
    return runners(request.param)


def test_each_kind_of_container(python):
    assert mib_by_path(record(python, "containers.py", **EXACT)) == {
        "rows[*]": 2000,
        "bounded.<lru_cache>[*]": 4,
        "unbounded.<lru_cache>[*]": 6,
        "window[*]": 12,
        "plain.weights": 13,
        "Catalogue.entries[1]": 14,
        "count.<closure>.state": 15,
        "stream.batches().pending": 16,
        "settings['mask']": 17,
        "unique[*]": 18,
        "pair.right": 19,
        "result.scores": 20,
        "space.buffer": 21,
        "per_thread.scratch": 22,
        "first": 23,
        "string.left_here": 24,
        "sample.state": 25,
        "<a ContextVar>['trace']": 26,
    }


def test_garbage_is_told_from_a_live_holder_and_from_none(python):
    assert mib_by_path(record(python, "cycles.py", **EXACT)) == {
        "<garbage cycle of Link>.payload": 10,
        "failures[0].__traceback__.attempt().features": 7,
        NO_HOLDER: 9,
    }


def test_no_code_runs_nothing_is_kept_and_no_data_is_logged(python):
    case = record(python, "private.py", **EXACT)
    log = case.log.read_text()

    assert printed(case) == "freed 0\n"
    assert log.count('"e":"census"') >= 4
    assert mib_by_path(case).items() >= {
        ("watchful.kept", 3),
        ("by_object[*]", 4),
        ("by_name[*]", 5),
        ("by_number[*]", 6),
        ("bag[*]", 7),
        ("by_place[*]", 8),
        ("slotted[*]", 10),
        ("generated[*]", 11),
    }
    assert [data for data in ("onfidential", "5500005555555559", "[4321]") if data in log] == []


@pytest.mark.parametrize(
    ("loop", "status", "path"),
    [
        ("killed", -signal.SIGKILL, "session.listeners[2].outputs[*]"),
        ("returns", 0, "results[*]"),
        ("cyclic", 0, "session.listeners[2].outputs[*]"),
    ],
)
def test_a_local_is_found_before_it_is_gone(python, loop, status, path):
    first = holders(record(python, f"loops.py {loop}", status))[0]

    assert (first["path"], first["scope"]) == (path, f"{loop}() in loops.py")
    assert first["blocks"] >= 15 and first["bytes"] == first["blocks"] * 4 * MIB


def test_a_census_inside_a_constructor(python):
    assert holders(record(python, "loops.py constructs"))[0]["path"] == "entries[*].keys"


@pytest.mark.parametrize(("loop", "status"), [("cleans_up", 1), ("on_a_thread", 0)])
def test_a_failure_is_seen_before_the_clean_up(python, loop, status):
    case = record(python, f"loops.py {loop}", status, RIG_CAPACITY_MB=256)
    [failure] = findings(case.report, "out_of_memory")
    [held] = failure["held_by"]

    assert (held["path"], held["blocks"], held["bytes"]) == ("results[*]", 21, 21 * 12 * MIB)


def test_views_storages_hooks_gradients_and_state(torch):
    case = record(torch, "tensors.py", **EXACT)

    assert printed(case) == ""
    assert mib_by_path(case) == {
        "corner": 11,
        "storage": 12,
        "subclass": 13,
        "wrapper.inner": 16,
        NO_HOLDER: 14,
        "identity._forward_hooks[*].<closure>.taps['last']": 15,
        "net[1].weight": 8,
        "net[1].weight.grad": 8,
        "optimizer.state[*]['momentum_buffer']": 8,
    }


def test_graphs(torch):
    case = record(torch, "graphs.py", **EXACT)

    assert printed(case) == ""
    assert mib_by_path(case) == {
        "scores[*].grad_fn": 24,
        "running.grad_fn": 18,
        "custom.grad_fn": 14,
        "recomputed.grad_fn": 12,
        "packed.grad_fn": 16,
        "node": 20,
    }


@pytest.mark.parametrize(("name", "status", "mib"), [("in_backward", 1, 200), ("polled", 0, 100)])
def test_a_failure_in_backward_or_beside_a_poller(torch, name, status, mib):
    case = record(torch, f"failures.py {name}", status, RIG_CAPACITY_MB=512)
    first = findings(case.report, "out_of_memory")[0]["held_by"][0]

    assert (first["path"], first["bytes"]) == ("cache[*]", mib * MIB)
