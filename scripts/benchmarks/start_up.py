"""What the preload costs a process that never uses a GPU."""

import os
import shutil
from collections.abc import Iterator
from statistics import median

from support import shim

from . import Row, cpu_seconds, differences, interleaved


def measure(scale: float) -> Iterator[Row]:
    count, program = int(200 * scale), shutil.which("true") or "true"

    def milliseconds(env: dict[str, str]) -> float:
        def spawn_all() -> None:
            for _ in range(count):
                os.waitpid(os.posix_spawn(program, [program], env), 0)

        return 1000 * cpu_seconds(spawn_all) / count

    preloaded = {"LD_PRELOAD": str(shim())}
    bare, traced = interleaved(5, lambda: milliseconds({}), lambda: milliseconds(preloaded))
    yield Row(
        "Added to a process that uses no GPU",
        differences(traced, bare),
        "ms of CPU",
        at_most=1,
        measured=f"`true` alone takes {median(bare):.2f} ms",
    )
