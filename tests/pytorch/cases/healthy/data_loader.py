"""DataLoader workers that fork after the GPU is in use, with a thread that pins each batch."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters())
loader = DataLoader(TensorDataset(torch.zeros(1024, 1024)), 128, num_workers=2, pin_memory=True)
for _epoch in range(2):
    for (x,) in loader:
        optimizer.zero_grad()
        model(x.cuda(non_blocking=True)).square().mean().backward()
        optimizer.step()
