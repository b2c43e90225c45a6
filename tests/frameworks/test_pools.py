"""CuPy's, JAX's and TensorFlow's blocks, from their published wheels."""

import pytest

from frameworks.cases import PROGRAMS, case, counters, faults, line_of, program
from support import analyze, findings, simulator, torch_python, trace, warnings
from support.frameworks import FRAMEWORKS

MIB = 1 << 20
HEALTHY = {
    "cupy": ["stencil", "window", "workers"],
    "jax": ["train", "eager", "epochs"],
    "tensorflow": ["train", "eager", "keras_model"],
}
PACES = {"cupy": 2 * MIB, "jax": 4 * MIB, "tensorflow": 4 * MIB}
ALL_HEALTHY = [(framework, name) for framework, names in HEALTHY.items() for name in names]


def when_printed(run):
    """The report up to the program's own reading. Python frees more as it exits."""
    since_start = int(run.stdout.splitlines()[-2]) // 1000 - run.records()[0]["start_us"]
    return run.report("--until", f"{since_start / 1e6}s")


@pytest.mark.parametrize(("framework", "name"), [*ALL_HEALTHY, *((it, "leak") for it in HEALTHY)])
def test_the_figures_equal_the_frameworks_own(framework, name):
    run = case(framework, name)
    [pool] = when_printed(run)["devices"][0]["pools"]
    ours = {
        "live_bytes": pool["allocated_bytes"],
        "peak_bytes": pool["peak_allocated_bytes"],
        "reserved_bytes": pool["reserved_bytes"],
        "count": pool["allocations"],
    }
    assert pool["framework"] == framework
    assert {key: ours[key] for key in counters(run)} == counters(run)


@pytest.mark.parametrize(("framework", "name"), ALL_HEALTHY)
def test_a_healthy_program_is_quiet(framework, name):
    report = case(framework, name).report()
    assert (warnings(report), report["summary"]["grade"]) == ([], "A")
    assert not findings(report, "memory_pressure") + findings(report, "stream_race")
    assert not [gap for gap in report["not_measured"] if "pool" in gap["what"]]


def assert_leaks(report, framework):
    leak = report["findings"][0]
    assert (leak["kind"], leak["severity"]) == ("leak", "warning")
    assert leak["site"]["frame"]["line"] == line_of(framework, "leaks")
    assert leak["metrics"]["bytes_per_step"] == pytest.approx(PACES[framework], rel=0.05)


@pytest.mark.parametrize("framework", HEALTHY)
def test_a_leak_is_first_at_its_line_and_pace(framework):
    assert_leaks(case(framework, "leak").report(), framework)


def test_a_folded_log_has_the_same_steps_and_leak():
    report = case("jax", "long_leak", MEMTRACE_MAX_SIZE="1M").report()
    assert report["processes"][0]["detail_from_ns"] > 0
    assert report["summary"]["steps"] == 1500
    assert findings(report, "leak")[0]["metrics"]["bytes_per_step"] == pytest.approx(
        64 << 10, rel=0.05
    )


def test_a_workers_blocks_get_the_line_of_the_caller_that_waits():
    report = case("jax", "leak_on_two_devices", RIG_DEVICES=2).report()
    assert_leaks(report, "jax")
    assert sorted(leak["device"] for leak in findings(report, "leak")) == [0, 1]


@pytest.mark.parametrize(
    ("framework", "name", "steps"),
    [
        ("cupy", "stencil", 40),
        ("jax", "train", 30),
        ("jax", "eager", 30),
        ("jax", "epochs", 40),
        ("jax", "named_evaluation", 40),
        ("tensorflow", "train", 30),
        ("tensorflow", "eager", 30),
        ("tensorflow", "keras_model", 12),
    ],
)
def test_steps_are_the_turns_of_the_programs_loop(framework, name, steps):
    assert case(framework, name).report()["summary"]["steps"] == steps


@pytest.mark.parametrize(
    ("framework", "card"), [("cupy", 1024), ("jax", 1024), ("tensorflow", 2560)]
)
def test_a_leak_that_fills_the_pool_is_the_cause(framework, card):
    report = case(framework, "leak_until_full", status=1, RIG_CAPACITY_MB=card).report()
    [failure] = faults(report)
    assert (failure["kind"], failure["metrics"]["cause"]) == ("out_of_memory", "leak")
    assert failure["related"][0]["frame"]["line"] == line_of(framework, "leaks")


@pytest.mark.parametrize(("ending", "status"), [("read", 1), ("unread", 0)])
def test_a_failure_that_jax_raises_late_is_not_survived(ending, status):
    run = case("jax", "leak_with_a_late_error", ending, status=status, RIG_CAPACITY_MB=1024)
    [failure] = faults(run.report())
    assert (failure["severity"], failure["metrics"]["cause"]) == ("critical", "leak")
    assert failure["related"][0]["frame"]["line"] == line_of("jax", "late error")
    assert "only when a result is read" in " ".join(failure["evidence"])


def test_a_failure_that_a_jax_program_catches_is_survived():
    [failure] = findings(case("jax", "probe", RIG_CAPACITY_MB=1024).report(), "out_of_memory")
    assert (failure["severity"], failure["metrics"]["survived"]) == ("info", True)


def test_a_census_names_the_holder_of_cupys_arrays():
    [leak] = faults(case("cupy", "leak", MEMTRACE_HOLDERS=1).report())
    assert (leak["held_by"][0]["path"], leak["held_by"][0]["bytes"]) == ("kept[*]", 80 * MIB)


def test_the_programs_own_memory_hook_sees_what_it_did():
    plain = FRAMEWORKS["cupy"].run(program("cupy"), "own_hook", traced=False)
    run = case("cupy", "own_hook")
    assert run.stdout.splitlines()[::2] == plain.stdout.splitlines()[::2]
    assert run.report()["devices"][0]["pool"]["allocations"] == 1


@pytest.mark.parametrize("command", [["what-if", "LOG"], ["fit", "1=LOG", "2=LOG"]])
def test_a_forecast_says_what_it_has_no_model_of(command):
    log = str(case("jax", "train").log)
    answer = analyze(*(word.replace("LOG", log) for word in command), status=2)
    assert "there is no model of JAX's pool" in answer.stderr


def test_two_frameworks_are_two_pools():
    cupy = FRAMEWORKS["cupy"]
    packages = next(cupy.python().parents[1].glob("lib/*/site-packages"))
    libraries = f"{simulator(torch_python())}:{cupy.env()['LD_LIBRARY_PATH']}"
    env = {"PYTHONPATH": packages, "LD_LIBRARY_PATH": libraries}
    run = trace(torch_python(), PROGRAMS / "beside_torch.py", env=env)
    pools = {
        it["framework"]: it["peak_allocated_bytes"] for it in run.report()["devices"][0]["pools"]
    }
    assert pools == {"pytorch": 32 * MIB, "cupy": 48 * MIB}
    assert "no model of CuPy's pool" in " ".join(analyze("what-if", run.log).stdout.split())
