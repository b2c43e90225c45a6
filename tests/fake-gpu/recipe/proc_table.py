"""What `cuGetProcAddress` answers, and the header through which the runtime calls the driver."""

import csv
import re
from collections.abc import Iterable
from typing import NamedTuple

from .toolchain import SOURCES, output_of, units

PER_THREAD = 2
# The first version that has per-thread twins, so the lowest at which a runtime asks for anything.
FIRST_WITH_TWINS = 7000
# When names came that the measured table lacks, where it matters.
LATE_ARRIVALS = {"cuCtxRecordEvent": 12050, "cuCtxWaitEvent": 12050, "cuDeviceGetUuid_v2": 11040}


class Row(NamedTuple):
    name: str
    flags: int
    since: int
    export: str


def base_name(export: str) -> str:
    return re.sub(r"(_v\d)?(_ptsz|_ptds)?$", "", export, count=1)


def rows_for(exports: set[str]) -> list[Row]:
    """The real driver's answers where they were measured. Other exports go by their base names."""
    with open(SOURCES / "proc-address-table.tsv") as file:
        _, *lines = csv.reader(file, delimiter="\t")
    measured = [Row(name, int(flags), int(since), export) for name, flags, since, export in lines]
    rows = [row for row in measured if row.export in exports]
    for export in exports - {row.export for row in measured}:
        since = LATE_ARRIVALS.get(export, 0)
        rows += [Row(base_name(export), flags, since, export) for flags in (0, PER_THREAD)]
    return sorted(rows)


def table_source(rows: Iterable[Row], version: int, stubs: Iterable[str]) -> str:
    lines = ['#include "driver/proc_table.h"', '#include "driver_exports.h"']
    lines += [f"int {name}(void);" for name in sorted(stubs)]
    lines += [f"const int driver_version = {version};", "const ProcRow proc_table[] = {"]
    lines += [f'{{"{row.name}", {row.flags}, {row.since}, {row.export}}},' for row in rows]
    return "\n".join([*lines, "{0}};\n"])


def exports_header() -> str:
    """Each export's prototype, taken from its definition, with what to ask for to get it."""
    prototypes: dict[str, str] = {}
    for unit in units("driver/**/*.c"):
        text = output_of("cc", "-E", "-P", f"-I{SOURCES / 'abi'}", *unit.arguments)
        prototypes.update(re.findall(r"CUresult\s+(cu\w+)\s*(\([^{;]*\))\s*\{", text))
    since = dict.fromkeys(prototypes, FIRST_WITH_TWINS)
    for row in rows_for(set(prototypes)):
        since[row.export] = max(since[row.export], row.since)
    return "#pragma once\n#include <cuda.h>\n" + "".join(
        f"CUresult {export}{parameters};\n"
        f'#define BASE_{export} "{base_name(export)}"\n#define SINCE_{export} {since[export]}\n'
        for export, parameters in sorted(prototypes.items())
    )
