#!/usr/bin/env python3
"""build.py OUT [TORCH_LIB_DIR]: build the simulated GPU's libraries into OUT.

With TORCH_LIB_DIR, also build every NVIDIA library that torch links. There, a function that torch
imports and no C file here defines returns 0.
"""

import collections
import csv
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
UNVERSIONED = {
    "cuFile": "libcufile.so.0",
    "cusparseLt": "libcusparseLt.so.0",
    "nccl": "libnccl.so.2",
    "cu[A-Z]": "libcuda.so.1",
}
DEVICE = ["memory.c", "host.c", "clock.c"]
DRIVER = ["capture.c", "graph.c", "pool.c", "stream.c"]
BESIDE = {
    "cuda": [*DEVICE, *DRIVER, "layout.c", "state.c"],
    "amdhip64": DEVICE,
}  # linked with each library's own C file


def torch_imports(lib_dir):
    """Returns the symbols that torch needs of each library, and each library's symbol version."""
    symbols, versions = collections.defaultdict(set), {}
    for line in subprocess.check_output(
        ["nm", "-D", "--undefined-only", *lib_dir.glob("*.so")], text=True
    ).splitlines():
        if not line.startswith(" "):
            continue
        name, _, version = line.split()[-1].partition("@")
        if version == "NVSHMEM":
            soname = "libnvshmem_host.so.3"
        elif version:
            soname = version if re.match("lib(cu|nv)", version) else None
        else:
            soname = next(
                (so for prefix, so in UNVERSIONED.items() if re.match(prefix, name)), None
            )
        if soname:
            symbols[soname].add(name)
            versions[soname] = version
    looked_up = (
        lib_dir.parent / "include/c10/cuda/driver_api.h"
    ).read_text()  # found at run time, so nm misses them
    symbols["libcuda.so.1"] |= set(re.findall(r"_\((cu\w+),", looked_up))
    symbols["libnvidia-ml.so.1"] |= set(re.findall(r"_\((nvml\w+)\)", looked_up))
    symbols["libcurand.so.10"] |= set()
    return symbols, versions


def proc_address_rows(stubs):
    """The cuGetProcAddress table: the real driver's answers where measured, else by base name."""
    source = subprocess.check_output(["cc", "-E", "-P", "cuda.c", *DRIVER], cwd=HERE, text=True)
    exported = set(re.findall(r"\bint (cu[A-Z]\w+) ?\(", source)) | stubs
    with open(HERE / "proc-address-table.tsv") as table:
        measured = list(csv.reader(table, delimiter="\t"))[1:]
    rows = [row for row in measured if row[3] in exported]
    for symbol in sorted(exported - {row[3] for row in measured}):
        rows += [(re.sub(r"_v\d$", "", symbol), flags, 0, symbol) for flags in (0, 2)]
    declarations = "".join(f"int {symbol}();\n" for symbol in exported)
    body = "".join(
        f'{{"{name}", {flags}, {since}, {symbol}}},\n' for name, flags, since, symbol in rows
    )
    return f"{declarations}const struct {{ const char *name; int flags, since; void *function; }} rig_rows[] = {{\n{body}{{0}}}};\n"  # noqa: E501


def build(out, soname, version, stubs):
    stem = soname[3:].split(".")[0]
    generated = "".join(
        f"__attribute__((weak)) int {name}() {{ return 0; }}\n" for name in sorted(stubs)
    )
    inputs = [*HERE.glob(f"{stem}.c"), *(HERE / name for name in BESIDE.get(stem, []))]
    if stem == "cuda":
        generated += proc_address_rows(stubs)
    elif stem in ("cublas", "cublasLt"):
        inputs.append(out / "libcudart.so.13")
    (out / f"{stem}.generated.c").write_text(generated)
    flags = ["-O2", "-w", "-shared", "-fPIC", "-fno-ipa-icf", f"-Wl,-Bsymbolic,-soname,{soname}"]
    if (HERE / f"{stem}.map").exists():
        flags.append(f"-Wl,--version-script={HERE}/{stem}.map")
    elif version:
        (out / f"{stem}.map").write_text(f"{version} {{ global: *; }};")
        flags.append(f"-Wl,--version-script={out}/{stem}.map")
    subprocess.check_call(["cc", *flags, "-o", out / soname, out / f"{stem}.generated.c", *inputs])
    (out / f"lib{stem}.so").unlink(missing_ok=True)
    (out / f"lib{stem}.so").symlink_to(soname)


def main(out, torch_lib=None):
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    symbols, versions = torch_imports(Path(torch_lib)) if torch_lib else ({}, {})
    versions = {
        "libcudart.so.13": "libcudart.so.13",
        "libamdhip64.so.6": "",
        "libcuda.so.1": "",
        "libnvidia-ml.so.1": "",
        **versions,
    }
    for soname in dict.fromkeys([*versions, *symbols]):
        build(out, soname, versions.get(soname), symbols.get(soname, set()))


if __name__ == "__main__":
    main(*sys.argv[1:])
