"""CuPy, JAX and TensorFlow as they are published, and how to run each on the simulator."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .cache import cache_root
from .install import venv
from .running import Run, run
from .simulator import simulator


@dataclass(frozen=True)
class Framework:
    pins: tuple[str, ...]
    variables: dict[str, object] = field(default_factory=dict)
    base: Path | str = sys.executable

    def python(self) -> Path:
        return venv(*self.pins, python=self.base)

    def simulator(self) -> Path:
        return simulator(self.python())

    def env(self) -> dict[str, object]:
        compilers = self.python().parents[1].glob("lib/*/site-packages/nvidia/cuda_nvrtc/lib")
        return {
            **self.variables,
            "LD_LIBRARY_PATH": ":".join(map(str, [self.simulator(), *compilers])),
        }

    def run(self, *arguments: object, traced: bool = True, **options: Any) -> Run:
        env = {**self.env(), **options.pop("env", {})}
        return run(self.python(), *arguments, traced=traced, gpu=False, env=env, **options)


# XLA's autotuner reads its results back, which on the simulator are 0.
XLA = {"XLA_FLAGS": "--xla_gpu_autotune_level=0"}
DEVICE_FILE = Path(__file__).parents[1] / "fake-gpu/python"
PTXAS = "nvidia-cuda-nvcc-cu12==12.9.86"
FRAMEWORKS = {
    # Later releases link the runtime statically, and a later NVRTC crashes on the simulator.
    "cupy": Framework(
        (
            "cupy-cuda12x==12.3.0",
            "numpy==1.26.4",
            "fastrlock==0.8.4",
            "nvidia-cuda-nvrtc-cu12==12.4.127",
        ),
        {"CUPY_CACHE_DIR": cache_root() / "cupy-kernels"},
    ),
    "jax": Framework(
        (
            *(
                "jax==0.10.2",
                "jax-cuda12-pjrt==0.10.2",
                "jax-cuda12-plugin==0.10.2",
                "jaxlib==0.10.2",
            ),
            *("ml_dtypes==0.7.0", "numpy==2.4.6", "scipy==1.17.1", "opt_einsum==3.4.0", PTXAS),
        ),
        {**XLA, "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": 1, "PYTHONPATH": DEVICE_FILE},
    ),
    "tensorflow": Framework(
        ("tensorflow==2.22.1", "keras==3.16.0", "numpy==2.4.6", "protobuf==7.37.1"),
        {**XLA, "TF_CPP_MIN_LOG_LEVEL": 1},
    ),
}
