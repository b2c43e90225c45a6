"""Fails again and again, beside threads that run backward, swap storages and drop containers.

With tensors of a few floats, each failure's census is a short one. The argument is their count.
"""

import contextlib
import json
import sys
import threading

import torch
from blocks import block

FLOATS, TURNS = int(sys.argv[1]), 300


def train():
    weight = torch.ones(FLOATS, device="cuda", requires_grad=True)
    for _ in range(TURNS):
        losses = [(weight * 2).sin().cos().sum() for _ in range(2)]
        sum(losses).backward()
        weight.grad = None


def swap():
    target = torch.empty(0, device="cuda")
    for _ in range(TURNS * 5):
        nested = [{"x": (torch.empty(FLOATS, device="cuda"),)} for _ in range(3)]
        target.set_(nested[0]["x"][0].untyped_storage())


threads = [threading.Thread(target=work) for work in (train, train, swap)]
for thread in threads:
    thread.start()
while any(thread.is_alive() for thread in threads):
    with contextlib.suppress(torch.OutOfMemoryError):
        block(1 << 20)
stats = torch.cuda.memory_stats()
print(json.dumps([stats["allocation.all.allocated"], stats["allocation.all.current"]]))
