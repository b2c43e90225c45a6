"""Backpropagation through time, with the cell and the head called by the script itself."""

import sys

import torch
from torch import nn

with torch.device("cuda"):
    cell, head = nn.LSTMCell(256, 1024), nn.Linear(1024, 256)
optimizer = torch.optim.SGD([*cell.parameters(), *head.parameters()])
state = None
for _ in range(12):
    loss = 0
    for frame in torch.randn(8, 256, 256).cuda():
        state = cell(frame, state)
        loss = loss + (head(state[0]) - frame).pow(2).mean()
    optimizer.zero_grad()
    loss.backward(retain_graph="retain" in sys.argv)
    if "chained" not in sys.argv:
        optimizer.step()
        state = tuple(part.detach() for part in state)
