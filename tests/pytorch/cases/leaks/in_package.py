"""One line of the script reaches two leaks inside an installed package."""

import torch
from leaky_package import Tracker

tracker = Tracker().cuda()
optimizer = torch.optim.SGD(tracker.parameters(), lr=0.1)
for _ in range(16):
    optimizer.zero_grad()
    with torch.profiler.record_function("train"):
        loss = tracker(torch.randn(1024, 1024).cuda())  # caller
    loss.backward()
    optimizer.step()
