"""What the tests of timing, sampling and races share."""

import json
from pathlib import Path

from support import analyze, analyzer, compile_c, compile_hip, run

HERE = Path(__file__).parent
MIB = 1 << 20


def program(name, api):
    return (compile_hip if api == "hip" else compile_c)(HERE / "programs" / name)


def line_of(name, comment):
    """The number of the line of a test program that ends in this comment."""
    lines = (HERE / "programs" / name).read_text().splitlines()
    endings = (f"// {comment}", f"# {comment}")
    [number] = [n for n, line in enumerate(lines, 1) if line.endswith(endings)]
    return number


def lines_in(stack, name):
    return [frame["line"] for frame in stack if (frame["file"] or "").endswith(name)]


def show(view, *arguments):
    return json.loads(analyze("show", view, *arguments, "--format", "json").stdout)


def record(*command, options=(), **settings):
    return run(analyzer(), "record", *options, "--", *command, **settings)


def not_measured(report):
    return "\n".join(f"{entry['what']}: {entry['why']}" for entry in report["not_measured"])


def write_log(path, records, **header):
    """A log of one thread's records."""
    first = {"e": "header", "format": "memtrace", "version": 1, "run": "r", "host": "node"}
    lines = [{**first, "start_us": 10**15, **header}, {"e": "chunk"}, *records]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path
