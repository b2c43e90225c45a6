"""The shim's own calls to the driver must cost little, and leave no trace in its error log."""

import pytest

from hooks.checks import SOURCES, of_type, traced
from support import compile_c, run, trace


def failed_calls(how, program, driver=None):
    env = {"CUDA_LOG_FILE": "errors", "RIG_DEVICES": 2}
    log = how(compile_c(SOURCES / program), env=env, driver=driver).folder / "errors"
    return log.read_text().splitlines() if log.exists() else []


@pytest.mark.parametrize(
    "program",
    [
        "launches.c",
        "contexts.c",
        "copies.c",
        "graph_capture.c",
        "graph_memory.c",
        "graph_updates.c",
        "memory_kinds.c",
        "ordering.c",
        "pools.c",
        "virtual_memory.c",
    ],
)
def test_the_driver_logs_the_same_errors_as_without_the_shim(program):
    assert failed_calls(trace, program) == failed_calls(run, program)


def test_a_driver_that_cannot_count_parameters_refuses_one_query_a_kernel():
    own = failed_calls(run, "launches.c", "13.0")
    assert own == ["cuLaunchKernel gave 400"]
    added = [line for line in failed_calls(trace, "launches.c", "13.0") if line not in own]
    assert sorted(added) == ["cuFuncGetParamInfo gave 1"] * 4 + ["cuKernelGetParamInfo gave 1"]


def test_a_driver_that_cannot_count_parameters_still_gives_layouts():
    launches = of_type(trace(compile_c(SOURCES / "launches.c"), driver="13.0"), "launch")
    assert [len(launch.get("ptrs", [])) for launch in launches] == [2] * 6 + [0, 1, 1]
    assert not any(launch.get("blind") for launch in launches)


def test_readings_back_off_only_where_they_are_slow():
    quick, slow = (traced("steady_launches.c", RIG_MEM_INFO_MS=delay) for delay in (0, 30))
    assert len(of_type(quick, "reading")) >= 10
    assert len(of_type(slow, "reading")) == 2
