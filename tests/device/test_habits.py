"""Each habit that a Device finding is about, and its healthy twin."""

import pytest

from device.helpers import MIB, line_of, lines_in, not_measured, program, record, write_log
from support import findings, report_json, start, trace, until, warnings

KINDS = ("hidden_memory", "memory_pressure", "stray_context", "slow_transfer", "stream_race")


def report(api, habit, **env):
    return trace(program("habits.c", api), habit, env={"RIG_DEVICES": 2, **env}).report()


@pytest.mark.parametrize("habit", ["pinned", "two_devices"])
def test_good_habits_get_no_finding(api, habit):
    assert findings(report(api, habit, RANK=1, MEMTRACE_GPU_TIME=1), *KINDS) == []


@pytest.mark.parametrize(
    ("habit", "comment", "count", "size"),
    [("pageable", "one large copy", 40, 8 * MIB), ("tiny", "a tiny copy", 2000, 64)],
)
def test_a_slow_transfer_names_its_line(api, habit, comment, count, size):
    [slow] = findings(report(api, habit), *KINDS)
    assert (slow["kind"], slow["metrics"]["class"]) == ("slow_transfer", habit)
    assert (slow["count"], slow["bytes"], slow["severity"]) == (count, count * size, "info")
    assert lines_in(slow["stack"], "habits.c") == [line_of("habits.c", comment)]


@pytest.mark.parametrize(("slowest", "expected"), [(150, []), (8, [(0, 2, "warning")])])
def test_a_pair_is_slow_only_far_below_the_others(tmp_path, slowest, expected):
    size = 10**9
    places = [hex((dev + 1) << 40) for dev in range(3)]
    records = [{"e": "alloc", "dev": n, "ptr": ptr, "size": size} for n, ptr in enumerate(places)]
    for timer in range(1, 61):
        source, target, speed = [(0, 1, 200), (1, 2, 200), (0, 2, slowest)][timer % 3]
        copy = {"dev": source, "src": places[source], "dst": places[target], "size": size}
        records += [
            {"e": "copy", "t": timer * 10**8, "timer": timer, **copy},
            {"e": "gpu_time", "t": timer * 10**8, "timer": timer, "dur": size // speed},
        ]
    slow = findings(report_json(write_log(tmp_path / "run.ndjson", records)), "slow_transfer")
    assert [(s["device"], s["metrics"]["to_device"], s["severity"]) for s in slow] == expected


@pytest.mark.parametrize(("env", "severity"), [({"RANK": 1}, "warning"), ({}, "info")])
def test_a_stray_context_names_the_line_that_made_it(api, env, severity):
    [stray] = findings(report(api, "stray", **env), "stray_context")
    assert (stray["device"], stray["bytes"], stray["severity"]) == (0, 4 * MIB, severity)
    assert lines_in(stray["stack"], "habits.c") == [line_of("habits.c", "before choosing a device")]


@pytest.mark.parametrize(("habit", "refused"), [("full", 0), ("refused", 1)])
def test_a_full_card_is_no_warning_of_its_own(api, habit, refused):
    [pressure] = findings(report(api, habit, RIG_CAPACITY_MB=1000), "memory_pressure")
    metrics = pressure["metrics"]
    assert (pressure["severity"], pressure["bytes"]) == ("info", 908 * MIB)
    assert metrics["refused_requests"] == refused
    assert metrics["peak_level"] == "high"
    assert metrics["above_high_ns"] > 0 and metrics["above_critical_ns"] == 0


def sampled(tmp_path, habit, **env):
    env = {"RIG_STATE": tmp_path / "state", **env}
    exe = program("habits.c", "cuda")
    return record(exe, habit, options=["--interval", "20ms"], env=env).report()


@pytest.mark.parametrize("habit", ["steady", "churn", "growing"])
def test_recorded_memory_is_never_hidden(tmp_path, habit):
    found = sampled(tmp_path, habit)
    assert findings(found, "hidden_memory") == []
    assert "hidden memory" not in [entry["what"] for entry in found["not_measured"]]
    assert habit != "steady" or warnings(found) == []


def test_an_injected_drift_is_found_at_its_rate(tmp_path):
    [drift] = findings(sampled(tmp_path, "steady", RIG_HIDDEN_MB_PER_S=200), "hidden_memory")
    assert (drift["metrics"]["class"], drift["severity"]) == ("drift", "warning")
    assert drift["metrics"]["bytes_per_second"] == pytest.approx(200 * MIB, rel=0.05)


@pytest.mark.parametrize(
    ("injected", "shape", "size"),
    [
        ({"RIG_HIDDEN_MB": 2000}, "constant", 2500),
        ({"RIG_HIDDEN_SPIKE": "900,0.6,0.4"}, "spike", 900),
    ],
)
def test_an_injected_gap_is_classed_in_a_container_that_renumbers(tmp_path, injected, shape, size):
    container = {"RIG_NVML_PID_OFFSET": 100000, "RIG_DEVICES": 3, "CUDA_VISIBLE_DEVICES": 2}
    [gap] = findings(sampled(tmp_path, "steady", **injected, **container), "hidden_memory")
    assert (gap["metrics"]["class"], gap["severity"], gap["bytes"]) == (
        shape,
        "warning",
        size * MIB,
    )


def test_a_real_neighbours_drift_is_not_ours(tmp_path):
    env = {"RIG_STATE": tmp_path / "state", "RIG_HIDDEN_MB": 2000, "RIG_HIDDEN_MB_PER_S": 100}
    neighbour = start(program("habits.c", "cuda"), "linger", env=env)
    try:
        until(lambda: neighbour.stdout)
        found = sampled(tmp_path, "steady")
    finally:
        neighbour.kill()
    assert findings(found, "hidden_memory") == []
    assert f"other processes (pid {neighbour.process.pid})" in not_measured(found)


def test_a_bare_preload_sees_a_drift_and_does_not_say_whose(api):
    [drift] = findings(report(api, "steady", RIG_HIDDEN_MB_PER_S=200), "hidden_memory")
    assert (drift["metrics"]["class"], drift["metrics"]["owner"]) == ("drift", "unknown")
