"""The package that `in_package.py` uses. Its test copies it into a `site-packages` folder."""

import torch
from torch import nn


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        self.bank = []

    def forward(self, x):
        with torch.profiler.record_function("remember"):
            self.bank.append(x.detach().repeat(2, 1))  # first
        return x


class Tracker(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(1024, 1024)
        self.memory = Memory()
        self.signs = []

    def forward(self, x):
        x = self.memory(self.layer(x))
        self.signs.append(x.detach().sign())  # second
        return x.sum()
