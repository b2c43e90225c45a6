"""Holds each step's features in a reference cycle. With an argument, the link back is weak."""

import gc
import sys
import weakref

import torch


class Result:
    def __init__(self, features):
        self.features = features
        self.owner = weakref.ref(self) if len(sys.argv) > 1 else self


gc.disable()
for step in range(24):
    Result(torch.ones(2048, 2048, device="cuda")).features.sum().item()  # fault
    if step % 8 == 7:
        gc.collect()
print(torch.cuda.max_memory_allocated())
