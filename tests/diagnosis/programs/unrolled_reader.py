"""A correct RNN is unrolled over a sequence that is too long, and dies before its first backward
pass."""

import torch
from torch import nn

cell, head = nn.GRUCell(128, 1024).cuda(), nn.Linear(1024, 64).cuda()
optimizer = torch.optim.Adam([*cell.parameters(), *head.parameters()])
for _step in range(5):
    sequence = torch.randn(400, 256, 128, device="cuda")
    state = torch.zeros(256, 1024, device="cuda")
    outputs = []
    for token in sequence:
        state = cell(token, state)
        outputs.append(head(state))
    torch.stack(outputs).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
