"""Loops with no optimizer, whose holder is gone or out of reach by the time that they exit."""

import os
import signal
import sys
import threading

from blocks import block


class Listener:
    def __init__(self):
        self.outputs = []


class Session:
    def __init__(self):
        self.listeners = [None, None, Listener()]


def killed():
    session = Session()
    for _ in range(60):
        session.listeners[2].outputs.append(block(4))
    os.kill(os.getpid(), signal.SIGKILL)


def returns():
    results = []
    for _ in range(60):
        results.append(block(4))


class Entry:
    def __init__(self):
        self.keys = block(1)


def constructs():
    """From 3.13 a hot call of a class has a frame that is only partly set, over older frames."""
    entries = []
    for count in range(12):
        names = " = ".join(f"local{number}" for number in range(count + 1))
        make = {"Entry": Entry}
        exec(f"def make(x):\n    {names} = x\n    return Entry()", make)
        for turn in range(40 * (count + 1)):
            entries.append(make["make"]((lambda x: (lambda y: y)(x))(turn)))


def cyclic():
    session = Session()
    session.itself = session
    for _ in range(60):
        block(1)
        session.listeners[2].outputs.append(block(4))


def cleans_up():
    results = []
    try:
        while True:
            results.append(block(12))
    finally:
        results.clear()


def on_a_thread():
    worker = threading.Thread(target=cleans_up)
    worker.start()
    worker.join()


globals()[sys.argv[1]]()
