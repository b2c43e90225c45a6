import contextlib

import pytest

pytest.register_assert_rewrite("pytorch.harness")


@pytest.fixture(scope="session")
def run_case():
    from pytorch.harness import Runner

    with contextlib.closing(Runner()) as runner:
        yield runner
