"""The simulator's definitions agree with the vendors' real headers and libraries.

Each file is compiled twice: with the simulator's own small headers, and with the vendor's. The
second proves every signature. Equal machine code then proves every offset, size and constant.
"""

import re

import pytest

from recipe import libraries, proc_table
from recipe.toolchain import compile_units, output_of, units
from support import conda_prefix, cuda_headers, debian_files, hip_headers, pip_target, simulator


def driver_header(folder):
    """A folder with the newest `cuda.h` alone, to go before any runtime's own."""
    (folder / "newest").mkdir()
    newest = pip_target("nvidia-cuda-runtime==13.5.76") / "nvidia/cu13/include/cuda.h"
    (folder / "newest/cuda.h").symlink_to(newest)
    return folder / "newest"


def nvml_headers():
    return [pip_target("nvidia-nvml-dev==13.5.79") / "nvidia/cu13/include"]


APIS = {
    "driver": (libraries.driver_units(), list),
    "runtime 11": (libraries.runtime_units(11), lambda: cuda_headers(11)),
    "runtime 12": (libraries.runtime_units(12), lambda: cuda_headers(12)),
    "runtime 13": (libraries.runtime_units(13), lambda: cuda_headers(13)),
    "HIP 5": (libraries.hip_units(5), lambda: hip_headers(5)),
    "HIP 6": (libraries.hip_units(6), lambda: hip_headers(6)),
    "ROCTX": (units("libraries/roctx.c"), lambda: hip_headers(6)),
    "NVML": (libraries.nvml_units(), nvml_headers),
}
# With these, the vendors' headers declare every export under its own name.
EVERY_EXPORT = [
    "__CUDA_API_VERSION_INTERNAL",
    "NVML_NO_UNVERSIONED_FUNC_DEFS",
    "__HIP_PLATFORM_AMD__",
]


@pytest.fixture(scope="module")
def exports_header():
    return proc_table.exports_header()


def machine_code(file):
    return output_of("objdump", "--full-contents", "--reloc", file).partition("file format")[2]


@pytest.mark.parametrize("api", APIS)
def test_the_vendors_headers_give_the_same_machine_code(api, exports_header, tmp_path):
    chosen, headers = APIS[api]
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    for folder in (ours, theirs):
        folder.mkdir()
        (folder / "driver_exports.h").write_text(exports_header)
    # HIP 5.2 lacks some twins that the simulator compiles and then hides.
    declared = [] if api == "HIP 5" else ["-Wmissing-prototypes"]
    flags = [
        "-Werror",
        "-Wno-deprecated-declarations",
        "-Wno-enum-conversion",
        "-Wno-enum-compare",
        *declared,
        *(f"-D{name}" for name in EVERY_EXPORT),
    ]

    own = compile_units(chosen, ours, "-Werror")
    vendors = compile_units(chosen, theirs, *flags, headers=[driver_header(tmp_path), *headers()])

    assert own
    assert [
        a.name for a, b in zip(own, vendors, strict=True) if machine_code(a) != machine_code(b)
    ] == []


def exports(library):
    """Each function's name, with its symbol version if it has one."""
    return set(re.findall(r" T (\S+)", output_of("nm", "-D", "--defined-only", library)))


def only(paths):
    (path,) = paths
    return path


REAL_LIBRARIES = {
    "libcudart.so.11.0": lambda: cuda_headers(11)[0].parent / "lib",
    "libcudart.so.12": lambda: cuda_headers(12)[0].parent / "lib",
    "libcudart.so.13": lambda: cuda_headers(13)[0].parent / "lib",
    "libamdhip64.so.5": lambda: only(debian_files("libamdhip64-5").glob("usr/lib/*-linux-gnu")),
    "libamdhip64.so.6": lambda: conda_prefix("hip-runtime-amd=6.3.3", deps=False) / "lib",
}


@pytest.mark.parametrize("soname", REAL_LIBRARIES)
def test_the_real_library_has_each_export_at_the_same_version(soname):
    simulated = exports(simulator() / soname)
    assert len(simulated) > 100
    assert simulated - exports(REAL_LIBRARIES[soname]() / soname) == set()
