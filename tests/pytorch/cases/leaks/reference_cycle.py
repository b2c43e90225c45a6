"""Each batch is in a reference cycle, so its tensor lives until the collector next runs."""

import gc

import torch
from torch import nn


class Batch:
    def __init__(self):
        self.data = torch.randn(4096, 1024, device="cuda")  # culprit
        self.on_done = self.report

    def report(self):
        return self.data.shape


model = nn.Linear(1024, 16).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
# The collector's own timing depends on the Python version.
gc.freeze()
gc.disable()
for step in range(45):
    batch = Batch()
    optimizer.zero_grad()
    model(batch.data).sum().backward()
    optimizer.step()
    if step % 12 == 11:
        gc.collect()
