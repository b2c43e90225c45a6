"""TensorFlow programs, chosen by name. At its end each prints the time and the pool's counters."""

import json
import sys
import time

import tensorflow as tf

FIXED = "fixed" in sys.argv
kept = []


def train(steps=30, leaks=False, width=1024, wrap=tf.function):
    weights = tf.Variable(tf.ones((width, width)))

    @wrap
    def step(batch):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.tanh(batch * weights) * weights)
        gradient = tape.gradient(loss, weights)
        weights.assign_sub(0.1 * gradient)
        return gradient

    for _ in range(steps):
        gradient = step(tf.ones((width, width)) + 1)  # leaks
        if leaks:
            kept.append(gradient.numpy() if FIXED else gradient)
    kept.append(weights)


def eager():
    train(wrap=lambda function: function)


def keras_model():
    import keras

    layers = [keras.layers.Dense(1024, "relu"), keras.layers.Dense(1024), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((1024,)), *layers])
    model.compile(keras.optimizers.SGD(momentum=0.9), "mse", jit_compile=False)
    for _ in range(12):
        model.train_on_batch(tf.ones((256, 1024)), tf.ones((256, 1)))
    kept.append(model)


def leak():
    train(leaks=True)


def leak_until_full():
    train(70, leaks=True, width=2048)


def too_large():
    batch = tf.ones((2000 if FIXED else 70000, 8000))
    kept.append(tf.tanh(batch) * batch + batch * batch)


def beside_the_pool():
    import ctypes

    if FIXED:
        tf.config.experimental.set_memory_growth(tf.config.list_physical_devices("GPU")[0], True)
    kept.append(tf.ones(1 << 20) + 1)
    runtime = ctypes.CDLL("libcudart.so.12")
    sys.exit(runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(2000 << 20)))


globals()[sys.argv[1]]()
tf.test.experimental.sync_devices()
counters = tf.config.experimental.get_memory_info("GPU:0")
time.sleep(0.05)
print(time.time_ns())
time.sleep(0.05)
print(json.dumps({"live_bytes": counters["current"], "peak_bytes": counters["peak"]}))
