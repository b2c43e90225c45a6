"""Failures on a card of 512 MiB: in a backward pass, and beside a thread that polls."""

import contextlib
import sys
import threading

import torch
from blocks import block


def in_backward():
    cache = [block(100), block(100)]
    weight = torch.empty(90 << 18, device="cuda", requires_grad=True)
    weight.cos().cos().sum().backward()
    return cache


def polled():
    def poll():
        while not done.wait(0.0002):
            torch.cuda.memory_allocated()

    done, cache = threading.Event(), [block(50), block(50)]
    poller = threading.Thread(target=poll)
    poller.start()
    for _ in range(150):
        with contextlib.suppress(torch.OutOfMemoryError):
            cache.append(block(4096))
    done.set()
    poller.join()


globals()[sys.argv[1]]()
