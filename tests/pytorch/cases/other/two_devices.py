"""A model split over two devices, with a leak on the second."""

import torch
from torch import nn

first = nn.Linear(1024, 2048).to("cuda:0")
second = nn.Linear(2048, 1024).to("cuda:1")
optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()])
kept = []
for _ in range(14):
    optimizer.zero_grad()
    output = second(first(torch.randn(1024, 1024, device="cuda:0")).to("cuda:1"))
    output.sum().backward()
    optimizer.step()
    kept.append(output.detach().clone())  # culprit
