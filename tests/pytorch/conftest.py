import contextlib

import pytest


@pytest.fixture(scope="session")
def run_case():
    from pytorch.harness import Runner

    with contextlib.closing(Runner()) as runner:
        yield runner
