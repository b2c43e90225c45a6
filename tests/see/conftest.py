"""Runs that the tests of the page, `top` and the exports share."""

import pytest

from support import TESTS, WORKLOADS, compile_c, trace, trace_torch


@pytest.fixture(scope="session")
def busy():
    program = compile_c(TESTS / "see/programs/busy.c")
    return trace(program, env={"RIG_DEVICES": 2, "MEMTRACE_GPU_TIME": 1})


@pytest.fixture(scope="session")
def leak():
    return trace_torch(WORKLOADS / "leak_loss_list.py", 12)


@pytest.fixture(scope="session")
def oom():
    return trace_torch(WORKLOADS / "fragment_oom.py", env={"RIG_CAPACITY_MB": 1800}, status=1)
