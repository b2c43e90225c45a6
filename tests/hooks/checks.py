"""What the tests of the hooks share."""

import ctypes

from support import PROGRAMS, Run, compile_c, trace
from support.report import Json

SOURCES = PROGRAMS / "hooks"
MIB = 1 << 20
TOTALS = ("allocations", "frees", "peak_bytes", "live_bytes")


def traced(name: str, *flags: object, cuda: int = 13, **env: object) -> Run:
    return trace(compile_c(SOURCES / name, *flags, cuda=cuda), env={"RIG_DEVICES": 2, **env})


def of_type(run: Run, tag: str) -> list[Json]:
    records = (record for record in run.records() if record["e"] == tag)
    return sorted(records, key=lambda record: record.get("t", 0))


def fields(run: Run, tag: str, **defaults: object) -> list[tuple[object, ...]]:
    """These fields of each record of one type. A line leaves out those that have their default."""
    return [tuple(r.get(key, value) for key, value in defaults.items()) for r in of_type(run, tag)]


def shown(run: Run, name: str, offset: int = 0) -> str:
    """A value that the program printed with SHOW, as the log spells it."""
    values = dict(line.split() for line in run.stdout.splitlines())
    return hex(int(values[name], 16) + offset)


def zstd(data: bytes) -> bytes:
    library, room = ctypes.CDLL("libzstd.so.1"), ctypes.create_string_buffer(2 * len(data) + 64)
    size = library.ZSTD_compress(room, len(room), data, len(data), 3)
    return room.raw[:size]


def assert_equals_ledger(run: Run) -> Json:
    """The report's counts are the simulator's, to the byte. Returns the report."""
    report, ledger = run.report(), run.ledger
    summary, (process,) = report["summary"], report["processes"]
    assert summary["complete"]
    assert (summary["launches"], summary["copies"]) == (ledger["launches"], ledger["copies"])

    def totals(account: Json | None) -> Json:
        return {key: account[key] if account else 0 for key in TOTALS}

    devices = {device["device"]: device for device in report["devices"]}
    assert [totals(devices.get(n)) for n in range(len(ledger["devices"]))] == ledger["devices"]
    for kind in ("managed", "pinned"):
        assert totals(process[kind]) == ledger[kind], kind
    return report
