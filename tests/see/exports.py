"""Exports a log, and opens the result."""

import collections
import gzip
import json
import sys
from decimal import Decimal

from support import analyze, new_folder, pip_target


def export(log, target, name, *options):
    path = new_folder() / name
    analyze("export", "--to", target, "-o", path, log, *options)
    return path


def tables(log, *options):
    sys.path.append(str(pip_target("duckdb==2.0.0")))
    import duckdb

    database = duckdb.connect()
    for file in export(log, "parquet", "tables", *options).iterdir():
        database.read_parquet(str(file)).create_view(file.stem)
    return lambda query: database.sql(query).fetchall()


def trace_events(path):
    """Checks the rules of the Trace Event Format that Perfetto's importer enforces."""
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    events = json.loads(text, parse_float=Decimal)["traceEvents"]
    threads = collections.defaultdict(list)
    for event in events:
        assert event["ph"] in "MXCi" and isinstance(event["name"], str)
        assert 0 < event["pid"] < 2**31 and 0 < event["tid"] < 2**31
        assert event["ph"] == "M" or event["ts"] >= 0
        if event["ph"] == "C":
            assert all(isinstance(value, int) for value in event["args"].values())
        if event["ph"] == "X":
            assert event["dur"] >= 0
            threads[event["pid"], event["tid"]].append((event["ts"], -event["dur"]))
    named = {(it["pid"], it["tid"]) for it in events if it["name"] == "thread_name"}
    assert named == set(threads)
    for slices in threads.values():
        open_ends = []
        for start, minus_length in sorted(slices):
            open_ends = [end for end in open_ends if end > start]
            assert all(start - minus_length <= end for end in open_ends), "slices must nest"
            open_ends.append(start - minus_length)
    return events


def counter(events, name):
    return [it["args"]["bytes"] for it in events if (it["ph"], it["name"]) == ("C", name)]


def folded(log, *options):
    lines = export(log, "flamegraph", "stacks.folded", *options).read_text().split("\n")[:-1]
    return {stack: int(size) for stack, size in (line.rsplit(" ", 1) for line in lines)}
