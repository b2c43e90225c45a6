"""Healthy: an RNN resumes through the host, and is trained on long unrolled windows with its state
detached."""

import os

import torch
from torch import nn

cell = nn.GRUCell(128, 1024).cuda()
torch.save(cell.state_dict(), "last.pt")
cell.load_state_dict(torch.load("last.pt", map_location="cpu"))
os.remove("last.pt")
optimizer = torch.optim.Adam(cell.parameters())
state = torch.zeros(256, 1024, device="cuda")
for window in torch.randn(300, 256, 128, device="cuda").split(60):
    loss = 0
    for token in window:
        state = cell(token, state)
        loss = loss + state.square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    state = state.detach()
