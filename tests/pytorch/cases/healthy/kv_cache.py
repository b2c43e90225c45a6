"""Generation with a KV cache that grows with each token, and is reset for each request."""

import random

import torch
from torch import nn

random.seed(1)
layers = nn.ModuleList(nn.Linear(1024, 1024) for _ in range(2)).cuda()


@torch.no_grad()
def generate(tokens):
    x = torch.randn(512, 1, 1024, device="cuda")
    cache = [x.new_empty(512, 0, 1024) for _ in layers]
    for _ in range(tokens):
        for index, layer in enumerate(layers):
            cache[index] = torch.cat([cache[index], layer(x)], dim=1)
            x = (x @ cache[index].transpose(1, 2)).softmax(-1) @ cache[index]
    return x.sum().item()


# The last request is the longest, so the run ends on a rise.
for tokens in [*(random.randrange(5, 30) for _ in range(9)), 60]:
    generate(tokens)
