"""Streams, events, graphs, modules and pools that pile up, and sets of them that are bounded."""

import shutil
import sys

import pytest

from device.helpers import HERE, line_of, lines_in, program
from support import TESTS, analyze, compile_c, findings, report_json, trace, trace_torch, warnings

SOURCE, DRIVER, SCRIPT = "handles.c", "driver_handles.c", "kept_handles.py"
TURNS = 600
DESTROYS = {
    "stream": "StreamDestroy",
    "event": "EventDestroy",
    "graph": "GraphExecDestroy",
    "graph_exec": "GraphExecDestroy",
    "pool": "MemPoolDestroy",
    "module": "ModuleUnload",
}
each_kind = pytest.mark.parametrize("kind", DESTROYS)
each_setting = pytest.mark.parametrize("events", ["all", "memory"])


def run(api, *arguments, **env):
    return trace(program(SOURCE, api), *arguments, env=env)


def leaks(traced):
    return findings(traced.report(), "handle_leak")


def creating_lines(leak, source):
    stacks = [leak["stack"], *(related["stack"] for related in leak["related"])]
    return [lines_in(stack, source)[0] for stack in stacks]


@each_kind
def test_a_leak_is_one_warning_with_its_lines_and_its_call(api, kind):
    report = run(api, "leak", kind).report()

    [leak] = findings(report, "handle_leak")
    assert len(warnings(report)) == 1
    assert (leak["severity"], leak["count"], leak["bytes"]) == ("warning", TURNS, None)
    made = {"stream": ["stream", "event"], "graph": ["graph_exec", "graph"]}.get(kind, [kind])
    assert creating_lines(leak, SOURCE) == [line_of(SOURCE, each) for each in made]
    assert leak["metrics"]["handles"] == dict.fromkeys(made, TURNS)
    prefix = "cu" if (api, kind) == ("cuda", "module") else api
    assert f"`{prefix}{DESTROYS[kind]}`" in leak["suggestions"][0]
    assert "once before the loop" in leak["suggestions"][1]


@each_kind
@pytest.mark.parametrize("advice", ["destroy", "reuse"])
def test_the_advice_ends_the_leak(api, kind, advice):
    assert warnings(run(api, advice, kind).report()) == []


@each_setting
@pytest.mark.parametrize(
    ("habit", "kind", "count", "words"),
    [
        ("error", "stream", TURNS // 10, "on that path too"),
        ("error", "module", TURNS // 10, "on that path too"),
        ("threads", "event", 4 * TURNS, "when its work is done."),
        ("late", "event", TURNS, "not after the loop"),
    ],
)
def test_other_ways_to_pile_up(api, events, habit, kind, count, words):
    [leak] = leaks(run(api, habit, kind, MEMTRACE_EVENTS=events))
    assert leak["count"] == count
    assert words in leak["suggestions"][0]


@each_setting
@pytest.mark.parametrize(
    "arguments",
    [
        "set_up stream 1000",
        "set_up graph 64",
        "cache event",
        "ring event",
        "per_thread stream",
        "distinct module 500",
        "resets stream",
    ],
)
def test_a_bounded_set_is_quiet(api, events, arguments):
    report = run(api, *arguments.split(), MEMTRACE_EVENTS=events).report()
    assert findings(report, "handle_leak") == []
    assert "handle_leak" not in report["unmeasured_kinds"]


def test_a_reset_at_the_end_does_not_hide_a_leak(api):
    [leak] = leaks(run(api, "threads", "stream", RESET_AT_END=1))
    assert leak["count"] == 4 * TURNS
    assert leak["title"].endswith("destroyed only with their context")


def test_new_code_without_end_is_a_leak(api):
    [leak] = leaks(run(api, "distinct", "module", 1500))
    assert leak["count"] == 1500
    assert "one module serves" in leak["suggestions"][1]


def test_the_shims_own_events_are_not_the_programs(api):
    traced = run(api, "reuse", "event", MEMTRACE_GPU_TIME=1)
    created = [record.get("kind") for record in traced.records() if record["e"] == "create"]
    assert created.count("event") == 1


@pytest.mark.parametrize(
    ("strip", "call"), [(False, "`cudaEventDestroy` on"), (True, "`cudaEventDestroy` (or `cuEv")]
)
def test_a_static_runtime_gets_the_runtimes_call(strip, call):
    binary = compile_c(HERE / "programs" / SOURCE, static=True, strip=strip)
    [leak] = leaks(trace(binary, "leak", "event"))
    assert call in leak["suggestions"][0]


LIBRARIES = """
#include <cuda_runtime_api.h>
int main(int argc, char **argv) {
    for (int turn = 0; turn < 300; turn++) {
        cudaLibrary_t library;
        if (cudaLibraryLoadData(&library, ".entry work() {}", 0, 0, 0, 0, 0, 0)) return 1;
        if (argc > 1 && cudaLibraryUnload(library)) return 1;
    }
}
"""


def test_a_loop_that_does_nothing_but_load_code():
    binary = compile_c(LIBRARIES, static=True)
    [leak] = leaks(trace(binary))
    assert (leak["count"], leak["site"]["frame"]["function"]) == (300, "main")
    assert "`cudaLibraryUnload`" in leak["suggestions"][0]
    assert leaks(trace(binary, "unload")) == []


def test_helpers_of_one_loop_are_one_cause_and_another_function_is_another():
    binary = compile_c(HERE / "programs" / DRIVER, "-O0")
    found = {leak["subject"]["class"]: leak for leak in leaks(trace(binary))}

    counts = {kind: leak["metrics"]["handles"] for kind, leak in found.items()}
    assert counts == {"stream": {"stream": 300, "library": 300}, "graph": {"graph": 100}}
    lines = [line for kind in ("stream", "graph") for line in creating_lines(found[kind], DRIVER)]
    assert lines == [line_of(DRIVER, kind) for kind in ("stream", "library", "graph")]
    assert "`cuStreamDestroy` and `cuLibraryUnload`" in found["stream"]["suggestions"][0]
    assert warnings(trace(binary, "clean up").report()) == []


@pytest.mark.parametrize(
    "arguments",
    ["leak stream", "leak graph", "leak module", "error event", "late event", "threads event"],
)
def test_the_budget_changes_nothing(arguments):
    whole = run("cuda", *arguments.split(), 20_000)
    folded = run("cuda", *arguments.split(), 20_000, MEMTRACE_MAX_SIZE="1M")

    report = folded.report()
    assert report["summary"]["complete"]
    assert "early detail" in [gap["what"] for gap in report["not_measured"]]
    [expected], [leak] = leaks(whole), findings(report, "handle_leak")
    for field in ("count", "title", "site", "metrics", "suggestions"):
        assert leak[field] == expected[field]


@pytest.mark.parametrize("arguments", ["ring event", "cache stream", "resets stream"])
def test_a_bounded_set_that_was_made_before_the_fold_is_quiet(arguments):
    report = run("cuda", *arguments.split(), 20_000, MEMTRACE_MAX_SIZE="1M").report()
    assert "early detail" in [gap["what"] for gap in report["not_measured"]]
    assert (report["summary"]["complete"], warnings(report)) == (True, [])


def test_a_fold_that_has_dropped_graphs_in_use_says_so():
    report = run("cuda", "cache", "graph", 9000, MEMTRACE_MAX_SIZE="1M").report()
    assert "the work in some graph launches" in [gap["what"] for gap in report["not_measured"]]
    assert (report["summary"]["complete"], warnings(report)) == (True, [])


def test_a_stretch_counts_only_its_own():
    traced = run("cuda", "leak", "event")
    times = [r["t"] for r in traced.records() if r["e"] == "create" and r.get("kind") == "event"]
    [leak] = findings(traced.report("--from", f"{times[-200]}ns"), "handle_leak")
    assert leak["count"] == 200


def test_a_log_from_before_handles_were_recorded_proves_nothing():
    log = TESTS / "samples/version-1.ndjson"
    assert "handle_leak" in report_json(log)["unmeasured_kinds"]
    gate = analyze(log, "--fail-on", "handle_leak", status=1)
    assert "handle_leak was not measured" in gate.stderr


@pytest.mark.parametrize(
    ("package", "faulty", "mended", "words"),
    [
        ("toolkit", "kept.append(gpu.Session())", "gpu.Session()", "for your call at app.py:4"),
        ("numba", "kept.append(gpu.Session())", "gpu.Session()", "the object that owns each"),
        ("triton", "gpu.run_with(turn)", "gpu.run_with(turn % 8)", "compile-time constant"),
    ],
)
def test_advice_for_a_package_is_about_the_users_line(tmp_path, package, faulty, mended, words):
    folder = tmp_path / "site-packages" / package
    folder.mkdir(parents=True)
    shutil.copy(HERE / "programs/gpu_package.py", folder / "__init__.py")

    def leaks_of(line):
        script = tmp_path / "app.py"
        script.write_text(f"import {package} as gpu\nkept = []\nfor turn in range(1100):\n {line}")
        return leaks(trace(sys.executable, script, env={"PYTHONPATH": folder.parent}))

    [leak] = leaks_of(faulty)
    assert (leak["count"], lines_in(leak["stack"], "app.py")) == (1100, [4])
    assert words in leak["suggestions"][0]
    assert leaks_of(mended) == []


PLANS = """
#include <cuda_runtime_api.h>
#define APART __attribute__((noipa))
APART int cufftCreate(cudaEvent_t *plan) { return cudaEventCreate(plan) != 0; }
APART int cufftDestroy(cudaEvent_t plan) { return cudaEventDestroy(plan) != 0; }
int main(int argc, char **argv) {
    for (int turn = 0; turn < 100; turn++) {
        cudaEvent_t plan;
        if (cufftCreate(&plan) || cudaEventRecord(plan, 0)) return 1;
        if (argc > 1) cufftDestroy(plan);
    }
}
"""


def test_a_librarys_handles_are_those_of_the_object_that_it_made():
    binary = compile_c(PLANS)
    [leak] = leaks(trace(binary))
    assert leak["site"]["frame"]["function"] == "main"
    assert leak["suggestions"][0].startswith("cufft creates each event")
    assert leaks(trace(binary, "destroy")) == []


def test_compiled_graphs_for_every_shape_and_for_padded_ones():
    script = HERE / "programs/compiled_shapes.py"
    [leak] = leaks(trace_torch(script, 1))
    assert leak["site"]["frame"]["line"] == line_of(script.name, "call")
    assert "Pad them" in leak["suggestions"][0]
    assert leaks(trace_torch(script, 16)) == []


def torch_leaks(*habits):
    return leaks(trace_torch(HERE / "programs" / SCRIPT, *habits))


@pytest.mark.parametrize(
    ("habit", "lines", "count", "words"),
    [
        ("keep_events", ["start", "end"], 200, "`torch.cuda.Event`"),
        ("keep_graphs", ["graph"], 100, "`torch.cuda.CUDAGraph`"),
    ],
)
def test_kept_pytorch_objects(habit, lines, count, words):
    [leak] = torch_leaks(habit)
    assert leak["count"] == count
    assert sorted(creating_lines(leak, SCRIPT)) == [line_of(SCRIPT, line) for line in lines]
    assert words in leak["suggestions"][0]


def test_pytorchs_own_pools_and_the_advice_are_quiet():
    habits = ["keep_times", "reuse_events", "drop_graphs", "reuse_graphs", "side_streams"]
    assert torch_leaks(*habits) == []
