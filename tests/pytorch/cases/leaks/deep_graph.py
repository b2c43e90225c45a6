"""Keeps the graph of a model with many lines, none of which leaks enough for a warning alone."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(512, 768), nn.Linear(768, 512)

    def forward(self, x):
        x = self.up(x).relu()  # culprit
        x = self.down(x).tanh()
        x = x.sigmoid()
        x = x.exp()
        return x.softmax(-1)


model = Block().cuda()
scores = []
for _ in range(16):
    scores.append(model(torch.randn(512, 512).cuda()).mean())
