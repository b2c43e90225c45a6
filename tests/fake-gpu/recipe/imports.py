"""Which NVIDIA libraries and functions a framework needs in order to load."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from .toolchain import output_of

# The libraries that have no symbol versions, by the start of their functions' names.
UNVERSIONED = {
    "cuFile": "libcufile.so.0",
    "cusparseLt": "libcusparseLt.so.0",
    "nccl": "libnccl.so.2",
    "cu[A-Z]": "libcuda.so.1",
}

XLA_BINARIES = ("xla_cuda_plugin.so", "libtensorflow_framework.so.2", "libtensorflow_cc.so.2")
XLA_LIBRARIES = {
    "cudnn": "libcudnn.so.9",
    "cublasLt": "libcublasLt.so.12",
    "cublas": "libcublas.so.12",
    "cuda[A-Z]": "libcudart.so.12",
    "cufft": "libcufft.so.11",
    "cusolver": "libcusolver.so.11",
    "cusparse": "libcusparse.so.12",
}


@dataclass
class Needed:
    version: str = ""
    functions: set[str] = field(default_factory=set)


def _soname(function: str, version: str) -> str:
    if version == "NVSHMEM":
        return "libnvshmem_host.so.3"
    if version:
        return version if re.match("lib(cu|nv)", version) else ""
    return next((soname for start, soname in UNVERSIONED.items() if re.match(start, function)), "")


def imports(folder: Path) -> dict[str, Needed]:
    """What the binaries in a folder need of each library, by its soname."""
    needed: dict[str, Needed] = defaultdict(Needed)
    binaries = [file for file in folder.rglob("*.so*") if _is_binary(file)]
    for line in output_of("nm", "-D", "--undefined-only", *binaries).splitlines():
        if line.startswith(" "):
            function, _, version = line.split()[-1].partition("@")
            if soname := _soname(function, version):
                needed[soname].version = version
                needed[soname].functions.add(function)
    # Some libraries are linked and never called.
    linked = output_of("readelf", "--dynamic", *binaries)
    for soname in re.findall(r"NEEDED.*\[(lib(?:cu(?!rl)|nv|nccl)[^]]*)\]", linked):
        if all(file.name != soname for file in binaries):
            needed.setdefault(soname, Needed())
    _add_pytorchs(needed, folder.parent / "include/c10/cuda/driver_api.h")
    for file in binaries:
        if file.name in XLA_BINARIES:
            _add_xlas(needed, file)
    # A compiler needs no GPU, so NVIDIA's own serves where there is one.
    if (folder / "nvidia/cuda_nvrtc").exists():
        needed.pop("libnvrtc.so.12", None)
    return needed


def _is_binary(file: Path) -> bool:
    if not file.is_file() or file.is_symlink():
        return False
    with file.open("rb") as opened:
        return opened.read(4) == b"\x7fELF"


def _add_pytorchs(needed: dict[str, Needed], header: Path) -> None:
    """It finds these at run time, so nm misses them."""
    looked_up = header.read_text() if header.exists() else ""
    needed["libcuda.so.1"].functions.update(re.findall(r"_\((cu\w+)[,)]", looked_up))
    needed["libnvidia-ml.so.1"].functions.update(re.findall(r"_\((nvml\w+)\)", looked_up))


def _add_xlas(needed: dict[str, Needed], binary: Path) -> None:
    """XLA finds every function at run time, through a trampoline that bears its name."""
    for name in re.findall(r" [tT] (cu[a-z]+[A-Z]\w*)$", output_of("nm", binary), re.MULTILINE):
        starts = (soname for start, soname in XLA_LIBRARIES.items() if re.match(start, name))
        if soname := next(starts, None):
            needed[soname].functions.add(name)
