"""Occupancy against `cuda_occupancy.h`, the calculator that the CUDA runtime itself uses."""

import math

from device.helpers import HERE, show, write_log
from support import compile_c, run

LIMITER_BITS = {"warps": 1, "registers": 2, "shared_memory": 4, "blocks": 8}
LIMITS = (
    "major",
    "minor",
    "threads_per_multiprocessor",
    "shared_per_multiprocessor",
    "blocks_per_multiprocessor",
    "reserved_shared_per_block",
)


def test_occupancy_equals_the_vendors(tmp_path):
    table = run(compile_c(HERE / "programs/vendor_occupancy.cpp")).stdout.splitlines()
    cases = [tuple(map(int, line.split())) for line in table]
    cards = sorted({case[:6] for case in cases})
    assert len(cases) > 3000 and len(cards) == 9

    common = [["warp_size", 32], ["registers_per_multiprocessor", 65536]]
    records = [
        {
            "e": "device",
            "dev": dev,
            "api": "cuda",
            "limits": [*zip(LIMITS, card, strict=True), *common],
        }
        for dev, card in enumerate(cards)
    ]
    for n, (*card, threads, registers, shared, _, _) in enumerate(cases, 1):
        kernel = {"id": n, "name": f"k{n}", "registers": registers, "static_shared": shared // 4}
        shape = {"grid": [1, 1, 1], "block": [threads, 1, 1], "shared": shared - shared // 4}
        launch = {"t": n, "dev": cards.index(tuple(card)), "kernel": n, **shape}
        records += [{"e": "kernel", **kernel}, {"e": "launch", **launch}]
    kernels = show("hotspots", write_log(tmp_path / "run.ndjson", records))["kernels"]
    found = {kernel["name"]: kernel["occupancy"] for kernel in kernels}

    for n, case in enumerate(cases, 1):
        slots, threads, blocks, limiters = case[2] // 32, case[6], case[9], case[10]
        ours = found[f"k{n}"]
        assert ours["blocks_per_multiprocessor"] == blocks, case
        assert math.isclose(ours["fraction"], blocks * math.ceil(threads / 32) / slots), case
        assert LIMITER_BITS[ours["limiter"]] == limiters & -limiters, case
