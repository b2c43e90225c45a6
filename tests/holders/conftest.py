import contextlib
import functools

import pytest

pytest.register_assert_rewrite("holders.harness")


@pytest.fixture(scope="package")
def runners():
    """Gives the runner for a release of PyTorch, or for the stand-in on a version of Python."""
    from holders.harness import StandIn
    from pytorch.harness import Runner
    from support import torch_python

    with contextlib.ExitStack() as cleanup:

        @functools.cache
        def runner(name):
            package, version = name.split("-")
            if package == "python":
                return StandIn(version)
            python = torch_python(version)
            return cleanup.enter_context(contextlib.closing(Runner(python=python)))

        yield runner
