"""An evaluation pass between epochs, which gathers its predictions and then drops them."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters())


@torch.no_grad()
def evaluate():
    outputs = [model(torch.randn(2048, 1024, device="cuda")) for _ in range(12)]
    return torch.cat(outputs).mean().item()


for _epoch in range(4):
    model.train()
    for _ in range(8):
        optimizer.zero_grad()
        model(torch.randn(512, 1024, device="cuda")).square().mean().backward()
        optimizer.step()
    model.eval()
    evaluate()
