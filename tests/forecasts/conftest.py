import contextlib
from pathlib import Path

import pytest


@pytest.fixture(scope="package")
def train():
    """Runs `train.py` with these words, on a card of so many MiB."""
    from pytorch.harness import Runner, transformers

    imports = [f"transformers.models.{name}.modeling_{name}" for name in ("llama", "gpt2")]
    env = {
        "PYTHONPATH": str(transformers()),
        "TORCH_CUDNN_SDPA_DEPRIORITIZED": "1",
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    }
    with contextlib.closing(Runner(*imports, env=env)) as runner:

        def run(*words, card=8192, settings="", status=0, env=None):
            script, env = (
                Path(__file__).with_name("train.py"),
                {"RIG_CAPACITY_MB": card, **(env or {})},
            )
            arguments = " ".join(map(str, words)).split()
            return runner(script, *arguments, env=env, settings=settings, status=status)

        yield run
