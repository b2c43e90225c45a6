"""CuPy programs, chosen by name. Each ends by printing the time and the pool's own counters."""

import json
import sys
import threading
import time

import cupy

FIXED = "fixed" in sys.argv
kept = []


def stencil():
    field = cupy.ones((2048, 2048), "f")
    for _ in range(40):
        inner = field[1:-1, 1:-1]
        field[1:-1, 1:-1] = inner + 0.1 * (field[2:, 1:-1] + field[:-2, 1:-1] - 2 * inner)
    kept.append(field)


def window():
    latest = []
    for step in range(60):
        latest.append(cupy.full((1024, 1024), step, "f"))
        del latest[:-5]
        kept[:] = [sum(latest) / len(latest)]


def workers():
    def work(size):
        with cupy.cuda.Stream():
            for step in range(20):
                cupy.ones(size + 4096 * (step % 3), "f") * 2
        kept.append(cupy.empty(size, "b"))

    threads = [threading.Thread(target=work, args=(n << 20,)) for n in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def leak(steps=40, rows=256):
    field = cupy.ones((2048, 2048), "f")
    for _ in range(steps):
        result = field * field + 1
        part = result[:rows] * 2  # leaks
        kept.append(part.get() if FIXED else part)


def leak_until_full():
    leak(70, 2048)


def leak_by_view():
    for _ in range(40):
        field = cupy.ones((1024, 1024), "f")
        row = field[:1]
        kept.append(row.copy() if FIXED else row)


def too_large():
    dtype = cupy.float32 if FIXED else cupy.float64
    kept.extend(cupy.ones((5000, 5000), dtype) for _ in range(3))
    kept.append(kept[0] * kept[1] + kept[2] * 2)  # too large


def idle_cache():
    for size in (300, 400):
        cupy.empty(size << 20, "b")
    if FIXED:
        cupy.get_default_memory_pool().free_all_blocks()
    cupy.cuda.runtime.free(cupy.cuda.runtime.malloc(600 << 20))  # outside the pool


def limited():
    cupy.get_default_memory_pool().set_limit(0 if FIXED else 100 << 20)
    kept.extend([cupy.empty(60 << 20, "b"), cupy.empty(60 << 20, "b")])


def own_hook():
    class Own(cupy.cuda.MemoryHook):
        name = "own"

        def malloc_postprocess(self, **arguments):
            print("own hook", arguments["size"])

    with Own():
        kept.append(cupy.empty(5000, "b"))
    cupy.empty(0)
    cupy.cuda.alloc_pinned_memory(1 << 20)


globals()[sys.argv[1]]()
pool = cupy.get_default_memory_pool()
time.sleep(0.05)
print(time.time_ns())
time.sleep(0.05)
print(json.dumps({"live_bytes": pool.used_bytes(), "reserved_bytes": pool.total_bytes()}))
