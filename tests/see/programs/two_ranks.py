"""One rank of a job. Both keep some outputs, and rank 1 keeps more and also leaks a buffer."""

import os

import torch

rank = int(os.environ["RANK"])
model = torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.Linear(1024, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters())
outputs, buffers = [], []
for _ in range(12):
    output = model(torch.randn(1024 * (1 + 2 * rank), 1024, device="cuda"))
    output.sum().backward()
    optimizer.step()
    outputs.append(output.detach() + 1)
    if rank:
        buffers.append(torch.zeros(16 << 20, device="cuda").cumsum(0))
