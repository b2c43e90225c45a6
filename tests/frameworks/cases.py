"""Runs a framework's cases, each once."""

import functools
import json
from pathlib import Path

from support.frameworks import FRAMEWORKS

PROGRAMS = Path(__file__).parent / "programs"


def program(framework):
    return PROGRAMS / f"{framework}_cases.py"


def case(framework, *arguments, status=0, **env):
    return _run(framework, arguments, status, **env)


@functools.cache
def _run(framework, arguments, status, **env):
    return FRAMEWORKS[framework].run(program(framework), *arguments, status=status, env=env)


def counters(run):
    return json.loads(run.stdout.splitlines()[-1])


def line_of(framework, comment):
    lines = program(framework).read_text().splitlines()
    [number] = [at for at, line in enumerate(lines, 1) if line.endswith(f"# {comment}")]
    return number


def faults(report):
    return [finding for finding in report["findings"] if finding["severity"] != "info"]
