"""A healthy CuPy loop for scripts/gpu-check. CuPy links the runtime statically."""

import json
import time

import cupy


def run(steps):
    start = time.perf_counter()
    for _ in range(steps):
        float((field * field + 1).sum())
    return time.perf_counter() - start


field = cupy.ones((2048, 2048), dtype=cupy.float32)
run(3)
seconds = run(50)
# The pool gives nothing back, so what it holds now is its peak.
print(
    json.dumps(
        {"peak_bytes": cupy.get_default_memory_pool().total_bytes(), "loop_seconds": seconds}
    )
)
