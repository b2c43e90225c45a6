"""A compiled model embeds a probe set after each of five epochs; only the last two are compared,
and all are kept."""

import torch
from torch import nn

net = nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 2048)).cuda()
fast = torch.compile(net, backend="aot_eager")
optimizer = torch.optim.AdamW(net.parameters())
probe = torch.randn(16384, 256, device="cuda")
embeddings = {}
for epoch in range(5):
    for _step in range(8):
        fast(torch.randn(512, 256, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        embeddings[epoch] = fast(probe)
    if epoch:
        print("drift", torch.dist(embeddings[epoch], embeddings[epoch - 1]).item())
