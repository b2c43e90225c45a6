"""A loop that keeps two lines' results. The argument is the `maxlen` of what keeps them, or 0."""

import collections
import sys

import torch

history = collections.deque(maxlen=int(sys.argv[1]) or None)
layer = torch.nn.Linear(1024, 1024, device="cuda")
optimizer = torch.optim.SGD(layer.parameters())
for _ in range(30):
    output = layer(torch.empty(1024, 1024, device="cuda"))
    output.sum().backward()
    optimizer.step()
    doubled = output.detach() * 2
    halved = output.detach()[:512] / 2
    history.append({"doubled": doubled, "halved": halved})
