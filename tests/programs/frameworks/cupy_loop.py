"""A healthy CuPy loop for scripts/gpu-check. A hook keeps the pool's peak and count."""

import json
import time

import cupy

pool = cupy.get_default_memory_pool()
figures = {"tensors": 0, "peak_allocated_bytes": 0}


class Counter(cupy.cuda.MemoryHook):
    name = "counter"

    def malloc_postprocess(self, mem_ptr, **_):
        figures["tensors"] += mem_ptr != 0
        figures["peak_allocated_bytes"] = max(figures["peak_allocated_bytes"], pool.used_bytes())


def run(steps):
    start = time.perf_counter()
    for _ in range(steps):
        float((field * field + 1)[0, 0])
    return time.perf_counter() - start


with Counter():
    field = cupy.ones((2048, 2048), dtype=cupy.float32)
    run(3)
    seconds = run(50)
# The pool gives nothing back, so what it holds now is its peak.
print(json.dumps({**figures, "peak_reserved_bytes": pool.total_bytes(), "loop_seconds": seconds}))
