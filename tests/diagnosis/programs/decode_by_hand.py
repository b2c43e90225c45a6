"""Healthy: a hand-written KV cache grows by concatenation through each answer, and goes with it.
Prompts get longer."""

import torch
from torch import nn

with torch.device("cuda"):
    layers = nn.ModuleList(nn.Linear(2048, 6144) for _ in range(4))


@torch.inference_mode()
def answer(length):
    x = torch.randn(4, length, 2048, device="cuda")
    keys, values = [[x.new_empty(4, 0, 2048)] * len(layers) for _ in range(2)]
    for _token in range(24):
        for index, layer in enumerate(layers):
            q, k, v = layer(x).chunk(3, -1)
            keys[index] = torch.cat([keys[index], k], 1)
            values[index] = torch.cat([values[index], v], 1)
            x = (q @ keys[index].mT).softmax(-1) @ values[index]
        x = x[:, -1:].clone()
    return x.sum().item()


for length in (96, 128, 192, 224, 320):
    answer(length)
