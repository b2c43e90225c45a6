"""Variable-size batches plus a bounded feature cache. Cached features land in the holes left by
big activations and pin their segments. With RIG_CAPACITY_MB=1800 this runs out of memory with
much of it reserved but unused; with expandable_segments:True it finishes."""

import collections
import random

import torch
from torch import nn

random.seed(0)
body = nn.Sequential(nn.Linear(512, 4096), nn.ReLU(), nn.Linear(4096, 512)).cuda()
optimizer = torch.optim.SGD(body.parameters(), lr=0.01)
recent = collections.deque(maxlen=48)
for step in range(120):
    rows = 2000 + 150 * step + random.randrange(1000)
    x = torch.randn(rows, 512, device="cuda")
    optimizer.zero_grad()
    features = body(x)
    features.square().mean().backward()
    optimizer.step()
    recent.append(features[:4096].detach().clone())
allocated, reserved = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
print(f"finished: peak allocated={allocated >> 20} MiB, reserved={reserved >> 20} MiB")
