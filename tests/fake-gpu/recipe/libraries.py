"""Which libraries there are, and what goes into each."""

from __future__ import annotations

import re
import tempfile
from collections import defaultdict
from pathlib import Path

from . import error_log, proc_table
from .imports import Needed, imports
from .toolchain import (
    SOURCES,
    Unit,
    compile_source,
    compile_units,
    exporting,
    functions_in,
    link,
    output_of,
    units,
)

# By the folder that each is built in. Driver 13.0 cannot count a kernel's parameters, and 12.2
# cannot name a kernel or give its layout.
DRIVER_VERSIONS = {".": 13050, "driver-13.0": 13000, "driver-12.2": 12020}
RUNTIME_SONAMES = {11: "libcudart.so.11.0", 12: "libcudart.so.12", 13: "libcudart.so.13"}
HIP_MAJORS = (5, 6)
# Calls between a library's own exports stay inside it, as in NVIDIA's libraries and unlike in HIP.
SELF_CONTAINED = "-Wl,-Bsymbolic"


def driver_units() -> list[Unit]:
    return units("driver/**/*.c")


def runtime_units(major: int) -> list[Unit]:
    return units("runtime/**/*.c", f"RUNTIME_MAJOR={major}")


def hip_units(major: int) -> list[Unit]:
    return units("hip/**/*.c", f"HIP_MAJOR={major}")


def nvml_units() -> list[Unit]:
    return units("nvml/*.c", f"DRIVER_VERSION={DRIVER_VERSIONS['.']}")


class Builder:
    def __init__(self, out: Path, work: Path, needed: dict[str, Needed]) -> None:
        self.out, self.work = out, work
        self.needed = defaultdict(Needed, needed)
        (work / "driver_exports.h").write_text(proc_table.exports_header())
        self.core = self.compile(units("core/**/*.c"))

    def compile(self, chosen: list[Unit]) -> list[Path]:
        return compile_units(chosen, self.work)

    def generate(self, name: str, source: str) -> Path:
        path = self.work / f"{name}.c"
        path.write_text(source)
        return path

    def stubs(self, soname: str, names: set[str]) -> Path:
        """What a framework imports and nothing here defines: functions that only return 0."""
        lines = [f"int {name}(void) {{ return 0; }}\n" for name in sorted(names)]
        return self.generate(f"{soname}-stubs", "".join(lines))

    def library(self, soname: str, objects: list[Path], prefix: str, version: str = "") -> None:
        needed = self.needed.pop(soname, Needed())
        defined = (
            {name for name in functions_in(objects) if re.match(prefix, name)} if objects else set()
        )
        inputs = [*objects, self.stubs(soname, needed.functions - defined)]
        script = exporting(defined | needed.functions, version or needed.version)
        link(self.out / soname, inputs, script, self.work, SELF_CONTAINED)

    def drivers(self) -> None:
        objects = self.compile(driver_units())
        defined = {name for name in functions_in(objects) if name.startswith("cu")}
        missing = self.needed.pop("libcuda.so.1", Needed()).functions - defined
        # PyTorch looks some up by a base name whose export has a suffix. 2.6 needs this one itself.
        missing -= {proc_table.base_name(name) for name in defined} - {"cuStreamWriteValue32"}
        stubs = self.stubs("libcuda.so.1", missing)
        header = (self.work / "driver_exports.h").read_text()
        wrappers = self.generate("wrappers", error_log.wrap(objects, header, self.work))
        objects.append(wrappers.with_suffix(".o"))
        compile_source(wrappers, objects[-1], self.work)
        for folder, version in DRIVER_VERSIONS.items():
            rows = [row for row in proc_table.rows_for(defined | missing) if row.since <= version]
            table = self.generate(
                f"table-{version}", proc_table.table_source(rows, version, missing)
            )
            script = exporting({"rig_process", *(row.export for row in rows)})
            inputs = [*objects, *self.core, stubs, table]
            link(self.out / folder / "libcuda.so.1", inputs, script, self.work, SELF_CONTAINED)

    def runtimes(self) -> None:
        for major, soname in RUNTIME_SONAMES.items():
            objects = self.compile(runtime_units(major))
            self.library(soname, objects, "(__)?cuda", version=soname)
        hidden = self.work / "hidden"
        hidden.mkdir()
        objects = compile_units(runtime_units(13), hidden, "-fvisibility=hidden", f"-I{self.work}")
        (self.out / "libcudart_static.a").unlink(missing_ok=True)
        output_of("ar", "rcs", self.out / "libcudart_static.a", *objects)

    def hip(self) -> None:
        for major in HIP_MAJORS:
            objects = self.compile(hip_units(major))
            script = hip_version_script(functions_in(objects), major)
            link(self.out / f"libamdhip64.so.{major}", [*objects, *self.core], script, self.work)
        self.library(
            "libroctx64.so.4", self.compile(units("libraries/roctx.c")), "roctx", "ROCTX_4.1"
        )

    def nvml(self) -> None:
        machine = [file for file in self.core if file.stem == "core-machine"]
        self.library("libnvidia-ml.so.1", self.compile(nvml_units()) + machine, "nvml")

    def rest_for_framework(self) -> None:
        for soname in list(self.needed):
            name = soname.removeprefix("lib").partition(".")[0]
            chosen = units(f"libraries/{name}.c")
            if chosen:
                chosen += units("runtime/link.c", "RUNTIME_MAJOR=13")
            self.library(soname, self.compile(chosen), name)


def hip_version_script(defined: set[str], major: int) -> str:
    """Gives each function the real library's symbol version, and hides those that it lacks."""
    by_version: dict[str, list[str]] = defaultdict(list)
    for line in (SOURCES / "hip/symbol-versions.tsv").read_text().splitlines()[1:]:
        name, version, first_major = line.split("\t")
        if name in defined and int(first_major) <= major:
            by_version[version].append(name)
    return "".join(exporting(names, version) for version, names in sorted(by_version.items()))


def build_all(out: Path, framework: Path | None) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        builder = Builder(out, Path(work), imports(framework) if framework else {})
        builder.drivers()
        builder.runtimes()
        builder.hip()
        builder.nvml()
        builder.rest_for_framework()
