"""Which NVIDIA libraries and functions a PyTorch build needs in order to load."""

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


def torch_imports(lib: Path) -> dict[str, Needed]:
    """What is needed of each library, by its soname."""
    needed: dict[str, Needed] = defaultdict(Needed)
    for line in output_of("nm", "-D", "--undefined-only", *lib.glob("*.so")).splitlines():
        if line.startswith(" "):
            function, _, version = line.split()[-1].partition("@")
            if soname := _soname(function, version):
                needed[soname].version = version
                needed[soname].functions.add(function)
    # These are found at run time, so nm misses them.
    looked_up = (lib.parent / "include/c10/cuda/driver_api.h").read_text()
    needed["libcuda.so.1"].functions.update(re.findall(r"_\((cu\w+)[,)]", looked_up))
    needed["libnvidia-ml.so.1"].functions.update(re.findall(r"_\((nvml\w+)\)", looked_up))
    # Some libraries are linked and never called.
    linked = output_of("readelf", "--dynamic", *lib.glob("*.so"))
    for soname in re.findall(r"NEEDED.*\[(lib(?:cu|nv|nccl)[^]]*)\]", linked):
        if not (lib / soname).exists():
            needed.setdefault(soname, Needed())
    return needed
