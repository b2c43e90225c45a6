"""A forward hook stores a layer's activations, and nothing empties the list."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(1024, 2048)
        self.head = nn.Linear(2048, 10)

    def forward(self, x):
        features = self.body(x)  # culprit
        return self.head(features.relu())


model = Net().cuda()
activations = []
model.body.register_forward_hook(lambda _module, _args, out: activations.append(out.detach()))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(20):
    optimizer.zero_grad()
    model(torch.randn(512, 1024).cuda()).sum().backward()
    optimizer.step()
