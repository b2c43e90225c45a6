"""A healthy JAX loop for scripts/gpu-check. JAX takes one large pool at its start."""

import json
import time

import jax


@jax.jit
def step(field):
    return jax.numpy.tanh(field * field + 1)


def run(steps):
    field, start = jax.numpy.ones((2048, 2048)), time.perf_counter()
    for _ in range(steps):
        field = step(field).block_until_ready()
    return time.perf_counter() - start


run(3)
seconds = run(50)
counters = jax.devices("gpu")[0].memory_stats()
figures = {"tensors": counters["num_allocs"], "peak_allocated_bytes": counters["peak_bytes_in_use"]}
print(json.dumps({**figures, "loop_seconds": seconds}))
