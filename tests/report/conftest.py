import pytest

from support import PROGRAMS, compile_c, trace


@pytest.fixture(scope="package")
def leaky():
    return trace(compile_c(PROGRAMS / "faults/leak.c"))


@pytest.fixture(scope="package")
def healthy():
    return trace(compile_c(PROGRAMS / "faults/leak.c"), "fixed")
