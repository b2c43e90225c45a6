import contextlib

import pytest

pytest.register_assert_rewrite("diagnosis.harness")


@pytest.fixture(scope="session")
def run_script():
    from diagnosis.harness import runner

    with contextlib.closing(runner()) as one:
        yield one
