"""Prints the CPU time of a step of small arrays, in the framework that is named."""

import sys
import time
from collections.abc import Callable
from typing import Any

framework, steps = sys.argv[1], int(sys.argv[2])
step: Callable[[Any], Any]
if framework == "cupy":
    import cupy

    state, step = cupy.ones(1024, "f"), lambda it: it * it + 1
elif framework == "jax":
    import jax

    compiled = jax.jit(lambda it: it * it + 1)
    state, step = jax.numpy.ones(1024), lambda it: compiled(it).block_until_ready()
else:
    import tensorflow

    state, step = tensorflow.ones(1024), tensorflow.function(lambda it: it * it + 1)

times = []
for _ in range(11):
    start = time.process_time()
    for _ in range(steps):
        state = step(state)
    times.append((time.process_time() - start) / steps)
print(min(times))
