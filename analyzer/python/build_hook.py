"""Puts the analyzer and the shim in a wheel's `bin`.

It builds them with cargo, unless `scripts/wheel` names binaries that it has built.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeParts(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        built = Path(os.environ.get("MEMTRACE_WHEEL_BINARIES") or build(Path(self.root)))
        native = sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{os.environ.get('MEMTRACE_WHEEL_PLATFORM') or native}"
        # The shim would belong in `lib`, but `pip install --target` drops that folder.
        for name in "memtrace-analyze", "libmemtrace.so":
            build_data["shared_scripts"][str(built / name)] = name


def build(root: Path) -> Path:
    if sys.platform != "linux":
        sys.exit("memtrace runs only on Linux")
    if not shutil.which("cargo"):
        sys.exit("Building memtrace from source needs Rust (https://rustup.rs). A wheel does not.")
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=root, check=True)
    return root / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
