"""The tests beyond the core, which are slow or need root, Debian or `micromamba`."""

import os

GROUPS = {
    "versions": "other releases of Python, PyTorch, glibc and the vendors' headers",
    "libraries": "diagnoses, forecasts and holders on transformers, PEFT, Lightning and the like",
    "frameworks": "CuPy, JAX, TensorFlow and llama.cpp",
    "hip": "HIP and hipcc",
    "mpi": "mpirun",
    "aarch64": "the shim under qemu-user",
    "browser": "the HTML page in Chromium, and Biome",
    "tools": "NVIDIA's own driver library, jq and zstd, and the commands in the docs",
    "wheel": "the hazard and PyTorch tests on the manylinux wheel's binaries",
}

# Files and folders of `tests` that belong to a group as a whole.
MEMBERS = {
    "diagnosis": "libraries",
    "forecasts": "libraries",
    "holders/test_harmless.py": "libraries",
    "holders/test_paths.py": "libraries",
    "pools/test_what_if.py": "libraries",
    "end_to_end/test_gpu_check.py": "libraries",
    "frameworks": "frameworks",
    "python_frames": "versions",
    "hooks/test_headers.py": "versions",
    "simulator/test_vendor_headers.py": "versions",
    "install/test_aarch64.py": "aarch64",
}


class LeftOut(Exception):
    """Only the core is being run. The argument is the test's group."""


def is_core_only() -> bool:
    return "MEMTRACE_TEST_CORE" in os.environ


def require(group: str) -> None:
    """Whatever needs more than the core calls this first, so no test has to be marked."""
    assert group in GROUPS, group
    if is_core_only():
        raise LeftOut(group)
