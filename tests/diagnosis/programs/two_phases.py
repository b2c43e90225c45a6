"""One loop body serves both phases. Validation has gradients on, and its list of losses keeps every
graph."""

import torch
from torch import nn

net = nn.Sequential(
    nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU(), nn.Linear(2048, 10)
).cuda()
optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
batches = {"train": 16, "val": 12}
for _epoch in range(3):
    for phase in ("train", "val"):
        net.train(phase == "train")
        losses = []
        for _ in range(batches[phase]):
            x, y = (
                torch.randn(4096, 512, device="cuda"),
                torch.zeros(4096, dtype=torch.long, device="cuda"),
            )
            loss = nn.functional.cross_entropy(net(x), y)
            if phase == "train":
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            losses.append(loss)
        print(phase, torch.stack(losses).mean().item())
