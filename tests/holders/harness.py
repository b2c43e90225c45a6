"""Runs the programs with censuses on, under real PyTorch or under its stand-in."""

from pathlib import Path

from pytorch.harness import MIB, Case
from support import conda_prefix, new_folder, report_json, run, trace

HERE = Path(__file__).parent
PROGRAMS = HERE / "programs"
HOLDERS = {"MEMTRACE_HOLDERS": 1}
PACKAGE = """
import atexit

from .lib.libtorch_python import TensorBase

uint8 = None


class Tensor(TensorBase):
    pass


def empty(size, dtype, device):
    return Tensor(size)
"""


class StandIn:
    """Is called as a `Runner` is."""

    def __init__(self, python, torch="2.11.0"):
        prefix, self.packages = conda_prefix(f"python={python}"), new_folder()
        self.python, lib = prefix / "bin/python", self.packages / "torch/lib"
        lib.mkdir(parents=True)
        (lib.parent / "__init__.py").write_text(PACKAGE)
        (lib.parent / "version.py").write_text(f"__version__ = '{torch}'\n")
        build = [
            "cc",
            "-shared",
            "-fPIC",
            f"-I{prefix}/include/python{python}",
            HERE / "stand_in.c",
        ]
        run(*build, "-DC10", "-o", lib / "libc10.so")
        run(*build, f"-L{lib}", "-lc10", "-Wl,-rpath,$ORIGIN", "-o", lib / "libtorch_python.so")

    def __call__(self, script, *arguments, env, status=0):
        env = {"PYTHONPATH": self.packages, **env}
        done = trace(self.python, script, *arguments, env=env, status=status)
        (done.folder / "stdout").write_text(done.stdout)
        return Case(script, done.folder)


def record(runner, command, status=0, **env):
    script, *arguments = command.split()
    return runner(PROGRAMS / script, *arguments, env=HOLDERS | env, status=status)


def holders(case):
    [device] = report_json("show", "holders", case.log)["devices"]
    assert sum(row["bytes"] for row in device["holders"]) == device["in_use_bytes"]
    return device["holders"]


def mib_by_path(case):
    """Scalars are left out."""
    return {row["path"]: row["bytes"] // MIB for row in holders(case) if row["bytes"] >= MIB}


def printed(case):
    return (case.folder / "stdout").read_text()
