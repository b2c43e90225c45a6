"""One cache for all that the tests install or build, safe to share between checkouts."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path


class SetupError(Exception):
    """A prerequisite is missing or could not be made. This fails a test; it never skips one."""


def cache_root() -> Path:
    if chosen := os.environ.get("MEMTRACE_TEST_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "memtrace-tests"


def cached(name: str, key: Iterable[object], build: Callable[[Path], object]) -> Path:
    """Returns the folder that `build` filled for this name and key, calling it only the first time.

    The folder is built in place, because virtual environments and conda prefixes cannot move.
    """
    digest = hashlib.sha256(repr([str(part) for part in key]).encode()).hexdigest()[:12]
    folder = cache_root() / f"{name}-{digest}"
    complete = folder / ".complete"
    if complete.exists():
        return folder
    locks = cache_root() / "locks"
    locks.mkdir(parents=True, exist_ok=True)
    with open(locks / folder.name, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            build(folder)
            complete.touch()
    return folder


def contents(files: Iterable[Path]) -> str:
    """A hash of these files' names and bytes, for a cache key."""
    digest = hashlib.sha256()
    for file in sorted(files):
        digest.update(file.name.encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()


def call(*command: object, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """Runs a set-up command and returns its stdout. A failure carries all that it printed."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise SetupError(f"{words[0]} is needed and is not installed") from None
    if done.returncode:
        raise SetupError(
            f"{shlex.join(words)}\nexited with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done.stdout
