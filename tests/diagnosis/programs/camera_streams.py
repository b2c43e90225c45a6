"""Each of 28 cameras has its own stream for a tiny model, and so its own cuBLAS workspace: nearly
all of the memory."""

import torch
from torch import nn

net = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 16)).cuda()
streams = [torch.cuda.Stream() for _ in range(28)]
torch.cuda.synchronize()
with torch.no_grad():
    for _frame in range(8):
        for stream in streams:
            with torch.cuda.stream(stream):
                net(torch.randn(32, 256, device="cuda"))
        torch.cuda.synchronize()
print("allocated MiB", torch.cuda.memory_allocated() >> 20)
