"""Where the checkout's files and the built product are."""

import os
from pathlib import Path

from .cache import SetupError

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "tests"
PROGRAMS = TESTS / "programs"
WORKLOADS = TESTS / "workloads"


def shim() -> Path:
    return _built("libmemtrace.so")


def analyzer() -> Path:
    return _built("memtrace-analyze")


def _built(name: str) -> Path:
    if folder := os.environ.get("MEMTRACE_TEST_BINARIES"):
        return Path(folder).resolve() / name
    profile = os.environ.get("MEMTRACE_TEST_PROFILE", "release")
    path = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / profile / name
    if not path.exists():
        flag = "" if profile == "debug" else f" --profile {profile}"
        raise SetupError(f"{path} is not built: run `cargo build{flag}`")
    return path
