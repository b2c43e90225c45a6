"""A server's cache gives up its memory while a trainer runs, and gets new memory afterwards."""

import ctypes
import sys

import torch

library, steps, *faults = sys.argv[1:]
set_asleep = ctypes.CDLL(library).set_asleep
allocator = torch.cuda.memory.CUDAPluggableAllocator(library, "take_virtual", "give_virtual")
pool = torch.cuda.MemPool(allocator.allocator())


def block(mib):
    return torch.empty(mib << 20, dtype=torch.uint8, device="cuda").fill_(1)


with torch.cuda.use_mem_pool(pool):
    cache = [block(1000) for _ in range(5)]
    block(200)  # leaves a segment with no tensor in it
kept = []
for step in range(1, int(steps) + 1):
    torch.cuda.nvtx.range_push(f"step {step}")
    for layer in cache:
        layer.add_(1)
    if step == 3:
        block(300)  # the peak
    if "leak" in faults:
        with torch.cuda.use_mem_pool(pool):
            kept.append(torch.ones(16 << 20, dtype=torch.uint8, device="cuda"))  # culprit
    set_asleep(True)
    block(4000)
    torch.cuda.empty_cache()
    set_asleep(False)
    torch.cuda.nvtx.range_pop()
