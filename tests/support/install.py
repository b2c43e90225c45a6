"""Installers that run on first use: PyPI, conda-forge and Debian."""

import fcntl
import os
import platform
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from .cache import SetupError, cache_root, cached, call
from .groups import require

_PIP_INSTALL = ("-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check")

# The programs that cannot run from the cache: each one's group of tests, and its packages.
DEBIAN_PROGRAMS = {
    "aarch64-linux-gnu-gcc": ("aarch64", "gcc-aarch64-linux-gnu libc6-dev-arm64-cross"),
    "qemu-aarch64": ("aarch64", "qemu-user"),
    "chromium": ("browser", "chromium"),
    "hipcc": ("hip", "hipcc libamdhip64-dev rocm-device-libs"),
    "mpirun.openmpi": ("mpi", "openmpi-bin"),
    "jq": ("tools", "jq"),
    "zstd": ("tools", "zstd"),
}


def pip_target(*pins: str, deps: bool = False, python: Path | str = sys.executable) -> Path:
    """A folder that holds these packages: for PYTHONPATH, or for their headers and libraries."""
    _require_pinned(pins)
    flags = [] if deps else ["--no-deps"]
    return cached(
        f"pip-{_label(pins[0])}",
        [*pins, deps, _identity(python)],
        lambda folder: call(python, *_PIP_INSTALL, *flags, "--target", folder, *pins),
    )


def venv(*pins: str, no_deps: Sequence[str] = (), python: Path | str = sys.executable) -> Path:
    """The interpreter of a virtual environment with `pins`, and with `no_deps` installed alone."""
    _require_pinned([*no_deps, *pins])

    def build(folder: Path) -> None:
        call(python, "-m", "venv", folder)
        if pins:
            call(folder / "bin/python", *_PIP_INSTALL, *pins)
        if no_deps:
            call(folder / "bin/python", *_PIP_INSTALL, "--no-deps", *no_deps)

    label = _label([*no_deps, *pins, "empty"][0])
    return cached(f"venv-{label}", [pins, tuple(no_deps), _identity(python)], build) / "bin/python"


def conda_prefix(*specs: str, deps: bool = True) -> Path:
    """A prefix with these conda-forge packages, such as `python=3.9`. Needs micromamba."""
    require("tools")

    def build(folder: Path) -> None:
        folder.rmdir()  # micromamba refuses a folder that it did not make
        call(
            *("micromamba", "create", "--yes", "--quiet", "--prefix", folder),
            *("--override-channels", "--channel", "conda-forge"),
            *([] if deps else ["--no-deps"]),
            *specs,
            # A build for CUDA is refused where there is no driver.
            env={
                "MAMBA_ROOT_PREFIX": str(cache_root() / "micromamba"),
                "CONDA_OVERRIDE_CUDA": "13.0",
            },
        )

    return cached(f"conda-{_label(specs[0])}", [*specs, deps], build)


def debian_files(*packages: str) -> Path:
    """A folder with these Debian packages unpacked in it, without their dependencies or root."""
    require("tools")

    def build(folder: Path) -> None:
        work = folder / ".apt"
        (work / "lists/partial").mkdir(parents=True)
        private = ("-o", f"Dir::State::Lists={work / 'lists'}", "-o", f"Dir::Cache={work}")
        call("apt-get", *private, "update")
        call("apt-get", *private, "download", *packages, cwd=work)
        for archive in work.glob("*.deb"):
            call("dpkg-deb", "--extract", archive, folder)
        shutil.rmtree(work)

    return cached(f"debian-{_label(packages[0])}", packages, build)


def debian_program(command: str) -> Path:
    """A program on PATH that cannot run from the cache. If it is missing, root installs it."""
    group, packages = DEBIAN_PROGRAMS.get(command, ("tools", command))
    require(group)
    if found := shutil.which(command):
        return Path(found)
    if os.geteuid():
        raise SetupError(f"{command} is needed: apt-get install {packages}")
    cache_root().mkdir(parents=True, exist_ok=True)
    with open(cache_root() / "apt.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not shutil.which(command):
            call("apt-get", "update")
            call(
                *("apt-get", "-o", "DPkg::Lock::Timeout=600", "install", "--yes"),
                *("--no-install-recommends", *packages.split()),
                env={"DEBIAN_FRONTEND": "noninteractive"},
            )
    if not (found := shutil.which(command)):
        raise SetupError(f"{packages} installed no program called {command}")
    return Path(found)


def check_machine() -> str:
    """Says what all the tests would still install as root, or fails with what they lack."""
    needs = {"micromamba": "for conda-forge", "apt-get": "of Debian 12 or the like"}
    lacking = [f"{name}, {why}" for name, why in needs.items() if not shutil.which(name)]
    lacking += ["an x86-64 processor"] * (platform.machine() != "x86_64")
    absent = " ".join(it for name, (_, it) in DEBIAN_PROGRAMS.items() if not shutil.which(name))
    lacking += [f"root, or else: apt-get install {absent}"] * bool(absent and os.geteuid())
    if lacking:
        raise SetupError("\n  ".join(["to run every test, this machine lacks", *lacking]))
    return f"Missing, and to be installed by apt-get: {absent}" if absent else "Nothing is missing."


def _require_pinned(pins: Sequence[str]) -> None:
    if loose := [pin for pin in pins if "==" not in pin]:
        raise SetupError(f"give an exact version (name==1.2.3) for {', '.join(loose)}")


def _label(spec: str) -> str:
    return re.sub(r"[^\w.]+", "-", spec)


def _identity(python: Path | str) -> Path:
    """The same for an interpreter and for every virtual environment made from it."""
    return Path(shutil.which(python) or python).resolve()
