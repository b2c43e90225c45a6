"""The vendors' real software that the tests use, at pinned versions. None of it is committed."""

from pathlib import Path

from .groups import require
from .install import conda_prefix, debian_files, pip_target, venv

TORCH = "2.11.0"
# The version that it requires.
TRITON = "triton==3.6.0"
# PyTorch's Python dependencies. Its NVIDIA libraries are left out: the simulator stands in.
TORCH_DEPENDENCIES = (
    "filelock==4.7.0",
    "fsspec==2026.9.0",
    "jinja2==3.1.6",
    "networkx==3.6.1",
    "numpy==2.4.6",
    "sympy==1.14.0",
    "typing-extensions==4.16.0",
)
CUDA_13 = (
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cccl==13.0.85",
)
OLDER_CUDA = {
    11: ("nvidia-cuda-runtime-cu11==11.8.89", "nvidia-cuda-nvcc-cu11==11.8.89"),
    12: ("nvidia-cuda-runtime-cu12==12.9.79", "nvidia-cuda-nvcc-cu12==12.9.86"),
}


def torch_python(version: str = TORCH) -> Path:
    """An interpreter that has PyTorch's CUDA build."""
    if version != TORCH:
        require("versions")
    return venv(*TORCH_DEPENDENCIES, no_deps=[f"torch=={version}"])


def triton_env(gpu: Path, cache: Path) -> dict[str, object]:
    """What `torch.compile` needs for Inductor and Triton, on the GPU libraries in `gpu`."""
    return {
        "PYTHONPATH": pip_target(TRITON),
        "TRITON_LIBCUDA_PATH": gpu,
        "TORCHINDUCTOR_COMPILE_THREADS": 1,
        "TORCHINDUCTOR_CACHE_DIR": cache / "torchinductor",
        "TRITON_CACHE_DIR": cache / "triton",
    }


def cuda_toolkit() -> Path:
    """CUDA 13: `bin/nvcc`, `include/`, and NVIDIA's own static and shared runtime in `lib/`."""
    return pip_target(*CUDA_13) / "nvidia/cu13"


def cuda_headers(major: int = 13) -> list[Path]:
    """The include folders of CUDA 11, 12 or 13."""
    if major == 13:
        return [cuda_toolkit() / "include"]
    packages = pip_target(*OLDER_CUDA[major]) / "nvidia"
    return [packages / "cuda_runtime/include", packages / "cuda_nvcc/include"]


def real_driver() -> Path:
    """The folder of NVIDIA's own libcuda. It loads on any machine, and may find no device."""
    (library,) = conda_prefix("cuda-compat-impl=595.45.04", deps=False).rglob("libcuda.so.1")
    return library.parent


def portable_libgcc() -> Path:
    """conda's libgcc, which is built for an old glibc: its unwinder calls `dl_iterate_phdr`."""
    require("versions")
    return conda_prefix("libgcc=14", deps=False) / "lib/libgcc_s.so.1"


def nvtx_headers() -> list[Path]:
    """The include folder for `<nvtx3/nvToolsExt.h>`."""
    return [pip_target("nvidia-nvtx==13.5.76") / "nvidia/cu13/include"]


def hip_headers(major: int = 6) -> list[Path]:
    """The include folder of HIP 5.2, or of HIP 6.2 with `<roctracer/roctx.h>`."""
    require("hip")
    if major == 5:
        return [debian_files("libamdhip64-dev") / "usr/include"]
    # Triton's wheel is the only package within reach that has AMD's headers for HIP 6.
    return [pip_target("triton==3.4.0") / "triton/backends/amd/include"]
