"""Compiling and linking."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1]
FLAGS = (
    *("-std=gnu11", "-D_GNU_SOURCE", "-O1", "-fPIC", "-fno-strict-aliasing"),
    *("-Wall", "-Wextra", "-Wstrict-prototypes", "-Wno-unused-parameter", f"-I{SOURCES}"),
)


@dataclass(frozen=True)
class Unit:
    """One compilation of one file."""

    source: Path
    defines: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "-".join([*self.source.relative_to(SOURCES).with_suffix("").parts, *self.defines])

    @property
    def arguments(self) -> list[str]:
        return [*FLAGS, *(f"-D{define}" for define in self.defines), str(self.source)]


def units(pattern: str, *defines: str) -> list[Unit]:
    """A unit for each matching file, and a second for one in a `twins` folder."""
    files = sorted(SOURCES.glob(pattern))
    twins = [
        Unit(file, (*defines, "PER_THREAD_TWIN")) for file in files if "twins" in file.parts[-2:]
    ]
    return [Unit(file, defines) for file in files] + twins


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def compile_units(
    chosen: Sequence[Unit], work: Path, *flags: str, headers: Sequence[Path] = (SOURCES / "abi",)
) -> list[Path]:
    """Returns the objects. `work` holds them and the generated headers."""
    includes = [f"-I{work}", *(f"-isystem{folder}" for folder in headers)]

    def compile_unit(unit: Unit) -> Path:
        out = work / f"{unit.name}.o"
        output_of("cc", "-c", *includes, *flags, *unit.arguments, "-o", out)
        return out

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(compile_unit, chosen))


def compile_source(source: Path, out: Path, work: Path) -> None:
    """For a generated file that several libraries link."""
    output_of("cc", "-c", *FLAGS, f"-I{SOURCES / 'abi'}", f"-I{work}", source, "-o", out)


def functions_in(objects: Iterable[Path]) -> set[str]:
    lines = output_of("nm", "--defined-only", "--extern-only", *objects).splitlines()
    return {line.split()[-1] for line in lines if " T " in line}


def link(library: Path, inputs: Iterable[Path], script: str, work: Path, *flags: str) -> None:
    """Links a shared library named for its soname, with a version script, and its `.so` link."""
    script_file = work / f"{library.name}.map"
    script_file.write_text(script)
    library.parent.mkdir(exist_ok=True)
    output_of(
        *("cc", "-shared", *FLAGS, f"-I{SOURCES / 'abi'}", f"-I{work}", "-o", library, *inputs),
        *(f"-Wl,-soname,{library.name},--version-script,{script_file},-z,defs", *flags),
        *("-pthread", "-ldl"),
    )
    unversioned = library.with_name(library.name.partition(".so")[0] + ".so")
    unversioned.unlink(missing_ok=True)
    unversioned.symlink_to(library.name)


def exporting(names: Iterable[str], version: str = "") -> str:
    """A version script that exports these names alone."""
    listed = "".join(f"{name}; " for name in sorted(names))
    return f"{version} {{ {'global: ' + listed if listed else ''}local: *; }};\n"
