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
