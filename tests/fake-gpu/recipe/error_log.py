"""Puts a wrapper around each of the driver's exports, to log the calls that fail."""

import re
from pathlib import Path

from .toolchain import output_of

INNER = "unlogged_"


def wrap(objects: list[Path], header: str, work: Path) -> str:
    """Renames the exports that `header` declares, and returns the source of their wrappers."""
    prototypes = re.findall(r"^CUresult (\w+)\((.*?)\);", header, re.M | re.S)
    renames = work / "renames"
    renames.write_text("".join(f"{name} {INNER}{name}\n" for name, _ in prototypes))
    for file in objects:
        output_of("objcopy", f"--redefine-syms={renames}", file)
    lines = ['#include "driver/error_log.h"', '#include "driver_exports.h"']
    for name, parameters in prototypes:
        names = re.findall(r"(\w+)\s*(?:\[\w*\])?\s*(?:,|$)", parameters)
        call = f"{INNER}{name}({', '.join(word for word in names if word != 'void')})"
        lines.append(f"__typeof__({name}) {INNER}{name};")
        lines.append(f'CUresult {name}({parameters}) {{ return logged("{name}", {call}); }}')
    return "\n".join([*lines, ""])
