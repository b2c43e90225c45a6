"""Compiles test programs against the simulator, with the vendors' real headers.

A source is a path, or the text of a program. The result lies in the cache: do not change it.
"""

from collections.abc import Iterable
from pathlib import Path

from .cache import cached, call, contents
from .install import debian_program
from .simulator import simulator
from .vendors import cuda_headers, cuda_toolkit, hip_headers, nvtx_headers

Source = Path | str
_HEADER_SUFFIXES = (".h", ".hpp", ".cuh")


def compile_c(
    source: Source,
    *flags: object,
    cuda: int = 13,
    static: bool = False,
    strip: bool = False,
    name: str | None = None,
) -> Path:
    """A C program (C++ for a `.cpp` file) with CUDA's and NVTX's headers, built with `-g -O1`.

    It links the driver and runtime `cuda` only if it calls them. `static` links runtime 13 into it.
    With `-shared` it is a library.
    """
    command = [*_host_compiler(source), *_includes(cuda_headers(cuda) + nvtx_headers())]
    runtime = "libcudart_static.a" if static else f"libcudart.so.{'11.0' if cuda == 11 else cuda}"
    return _compile(command, source, ".c", [*flags, *_link("-lcuda", f"-l:{runtime}")], strip, name)


def compile_hip(
    source: Source, *flags: object, hip: int = 6, strip: bool = False, name: str | None = None
) -> Path:
    """As `compile_c`, for a program that calls HIP 5 or 6, or ROCTX."""
    command = [*_host_compiler(source), "-D__HIP_PLATFORM_AMD__", *_includes(hip_headers(hip))]
    libraries = _link(f"-l:libamdhip64.so.{hip}", "-lroctx64")
    return _compile(command, source, ".c", [*flags, *libraries], strip, name)


def compile_cuda(
    source: Source,
    *flags: object,
    static: bool = False,
    strip: bool = False,
    name: str | None = None,
) -> Path:
    """A `.cu` program built by the real nvcc. Pass `-g` for line numbers.

    `static` links the simulated runtime into it, as nvcc does with the real one by default.
    """
    toolkit = cuda_toolkit()
    runtime = f"-cudart={'static' if static else 'shared'}"
    command = [toolkit / "bin/nvcc", "-arch=sm_90", runtime, *_includes(nvtx_headers())]
    libraries = [f"-L{simulator()}", f"-L{toolkit / 'lib'}", "-Xlinker=--as-needed", "-lcuda"]
    return _compile(command, source, ".cu", [*flags, *libraries], strip, name)


def compile_hipcc(source: Source, *flags: object, strip: bool = False) -> Path:
    """A HIP program with device code, built by Debian's hipcc for HIP 5.2."""
    hipcc = debian_program("hipcc")
    command = [hipcc, "--offload-arch=gfx90a", "-x", "hip"]
    return _compile(command, source, ".hip", [*flags], strip, None)


def _host_compiler(source: Source) -> list[str]:
    is_cpp = isinstance(source, Path) and source.suffix != ".c"
    return ["c++" if is_cpp else "cc", "-g", "-O1", "-Wall", "-fPIC", "-pthread"]


def _includes(folders: Iterable[Path]) -> list[object]:
    return [word for folder in folders for word in ("-isystem", folder)]


def _link(*libraries: str) -> list[str]:
    folder = simulator()
    return [f"-L{folder}", f"-Wl,-rpath-link,{folder}", "-Wl,--as-needed", *libraries, "-ldl"]


def _compile(
    command: list[object],
    source: Source,
    suffix: str,
    flags: list[object],
    strip: bool,
    name: str | None,
) -> Path:
    stem = source.stem if isinstance(source, Path) else "program"
    name = name or (f"lib{stem}.so" if "-shared" in flags else stem)

    def build(folder: Path) -> None:
        file = source
        if isinstance(file, str):
            file = folder / f"program{suffix}"
            file.write_text(str(source))
        call(*command, file, "-o", folder / name, *flags)
        if strip:
            call("strip", folder / name)

    # The source's path is in the key because debug information names it.
    key = [*command, source, *flags, strip, name, contents(_inputs([source, *flags]))]
    return cached(f"program-{stem}", key, build) / name


def _inputs(arguments: list[object]) -> set[Path]:
    """The files among the arguments, and the headers in their folders and the folders above."""
    files = {path for path in arguments if isinstance(path, Path) and path.is_file()}
    folders = {folder for file in files for folder in file.resolve().parents[:2]}
    return files | {
        header
        for folder in folders
        for end in _HEADER_SUFFIXES
        for header in folder.glob(f"*{end}")
    }
