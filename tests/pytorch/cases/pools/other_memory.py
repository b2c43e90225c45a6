"""A pool over another kind of memory, beside the default pool. Its peak is early in the run."""

import sys

import torch

library, kind, steps = sys.argv[1:]
allocator = torch.cuda.memory.CUDAPluggableAllocator(library, f"take_{kind}", f"give_{kind}")
pool = torch.cuda.MemPool(allocator.allocator())


def block(mib):
    return torch.empty(mib << 20, dtype=torch.uint8, device="cuda").fill_(1)


weights = block(64)
with torch.cuda.use_mem_pool(pool):
    block(300)
    table = block(100)
for _ in range(int(steps)):
    with torch.cuda.use_mem_pool(pool):
        block(20)
    weights.add_(1)
    table.add_(1)
