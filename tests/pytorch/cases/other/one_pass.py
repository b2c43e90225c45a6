"""One forward and backward pass through many equal layers, which is no loop of the program's."""

import torch
from torch import nn

model = nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(40))).cuda()
model(torch.randn(512, 1024).cuda()).sum().backward()
