"""Logs that are written by hand, where a real program would be too slow or could not say it."""

import json

MIB = 1 << 20
MARKUP = "</script><!--<img src=x onerror=alert(3)>\x1b[31m;\u2028"


def write_log(path, records, **header):
    header = {"e": "header", "format": "memtrace", "version": 1, "run": "by hand", **header}
    with path.open("w") as log:
        for record in [header, {"e": "chunk", "t": 0, "tid": 7}, *records]:
            log.write(json.dumps(record, separators=(",", ":")) + "\n")
    return path


def steps(count, *, spike_at=None, kernel="work", file="train.py"):
    """Each step takes 20 blocks of 1 MiB from 20 lines, launches on each, and frees them."""
    yield {"e": "code", "id": 1, "function": "main", "file": file}
    yield {"e": "kernel", "id": 1, "name": kernel}
    for line in range(1, 22):
        yield {"e": "stack", "id": line, "frames": [[1, hex(line)]]}
    t = 0
    for step in range(1, count + 1):
        sizes = [MIB] * 20 + [777 * MIB] * (step == spike_at)
        for line, size in enumerate(sizes, 1):
            ptr, t = hex(line << 32), t + 2000
            yield {"e": "alloc", "t": t, "stack": line, "ptr": ptr, "size": size}
            yield {"e": "launch", "t": t + 1000, "stack": line, "kernel": 1, "ptrs": [ptr]}
        for line in range(len(sizes), 0, -1):
            t += 2000
            yield {"e": "free", "t": t, "ptr": hex(line << 32)}
        yield {"e": "scope", "t": t, "op": "mark", "source": "user"}
    yield {"e": "end", "t": t + 1000}


def ranks(folder, count):
    """Rank 1 has the highest peak. Every name in them is markup."""
    for rank in range(count):
        records = steps(8, spike_at=3 if rank == 1 else None, kernel=MARKUP, file=MARKUP)
        name = "run.ndjson" if rank == 0 else f"run.rank{rank}.ndjson"
        write_log(folder / name, records, pid=100 + rank, rank=rank, program=MARKUP, host=MARKUP)
    return folder / "run.ndjson"
