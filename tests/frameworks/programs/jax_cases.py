"""JAX programs, chosen by name. Each ends by printing the time and the pool's own counters."""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

FIXED = "fixed" in sys.argv
kept = []


@jax.jit
def step(weights, batch):
    gradient = jax.grad(lambda w: jnp.tanh(jnp.tanh(batch @ w) @ w).sum())(weights)
    return weights - 0.1 * gradient, gradient


def train(steps=30, leaks=False, width=1024, place=None):
    weights = jax.device_put(jnp.ones((width, width)), place)
    for _ in range(steps):
        batch = jax.device_put(np.ones((512, width), "f"))
        weights, gradient = step(weights, batch)  # leaks
        if leaks:
            kept.append(float(gradient.sum()) if FIXED else gradient)
        weights.block_until_ready()
    kept.append(weights)


def eager():
    state = jnp.zeros((1024, 1024))
    for number in range(30):
        state = jnp.maximum(state * 0.9 + number, 0) - jnp.sin(state)
    kept.append(state.block_until_ready())


def epochs():
    score = jax.jit(lambda weights, batch: (batch * weights[0]).mean())
    weights = jnp.ones((1024, 1024))
    for _ in range(5):
        for _ in range(8):
            weights, _ = step(weights, jnp.ones((512, 1024)))
        scores = [score(weights, jnp.ones((512, 1024))) for _ in range(3)]
        print(float(sum(scores)), file=sys.stderr)
    kept.append(weights)


def named_evaluation():
    @jax.jit
    def eval_step(weights, batch):
        return jnp.tanh(batch @ weights)

    @jax.jit
    def update(weights, batch):
        return step(weights, batch)[0]

    weights, batch = jnp.ones((1024, 1024)), jnp.ones((2048, 1024))
    for number in range(40):
        weights = update(weights, batch)
        for _ in range(3 if number % 10 == 9 else 0):
            eval_step(weights, batch).block_until_ready()
    kept.append(weights)


def leak():
    train(leaks=True)


def long_leak():
    train(1500, leaks=True, width=128)


def leak_until_full():
    train(70, leaks=True, width=2048)


def leak_with_a_late_error():
    weights, key = jnp.ones((2048, 2048)), jax.random.key(0)
    for _ in range(70):
        key, _ = jax.random.split(key)
        weights, gradient = step(weights, jax.device_put(np.ones((512, 2048), "f")))  # late error
        kept.append(gradient)
    if "read" in sys.argv:
        weights.block_until_ready()


def probe():
    weights = jnp.ones((1024, 1024))
    for rows in (1 << 17, 512, 512, 512):
        try:
            jax.block_until_ready(step(weights, jnp.ones((rows, 1024))))
        except jax.errors.JaxRuntimeError:
            continue


def batch_too_large():
    rows = 1 << (12 if FIXED else 17)
    jax.block_until_ready(step(jnp.ones((1024, 1024)), jnp.ones((rows, 1024))))


def leak_on_two_devices():
    mesh = jax.sharding.Mesh(np.array(jax.devices()), "devices")
    train(leaks=True, place=jax.NamedSharding(mesh, jax.P()))


def too_large():
    update = jax.jit(lambda state: -state, donate_argnums=[0] if FIXED else [])
    state = jnp.ones(150 << 20)
    for _ in range(3):
        state = update(state).block_until_ready()  # too large


def beyond_the_pool():
    kept.append(jnp.ones(210 << 20).block_until_ready())  # beyond the pool


def beside_the_pool():
    import ctypes

    jnp.ones(1 << 20).block_until_ready()
    runtime = ctypes.CDLL("libcudart.so.12")
    sys.exit(runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(500 << 20)))


globals()[sys.argv[1]]()
names = {"live_bytes": "bytes_in_use", "peak_bytes": "peak_bytes_in_use", "count": "num_allocs"}
# JAX frees some arrays later, on a thread of its own, so the time needs equal readings around it.
for _ in range(100):
    counters = jax.devices()[0].memory_stats()
    time.sleep(0.05)
    now = time.time_ns()
    time.sleep(0.05)
    if jax.devices()[0].memory_stats() == counters:
        break
print(now)
print(json.dumps({ours: counters[theirs] for ours, theirs in names.items()}))
