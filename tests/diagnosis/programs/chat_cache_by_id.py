"""A hand-written KV cache is kept by request, and finished requests are never removed."""

import torch
from torch import nn

layers = nn.ModuleList(nn.Linear(1024, 3072) for _ in range(3)).cuda()
kv_cache = {}


@torch.no_grad()
def forward(request, x):
    for index, layer in enumerate(layers):
        q, k, v = layer(x).chunk(3, -1)
        old_k, old_v = kv_cache.get((request, index), (k[:, :0], v[:, :0]))
        k, v = kv_cache[request, index] = torch.cat([old_k, k], 1), torch.cat([old_v, v], 1)
        x = (q @ k.mT).softmax(-1) @ v
    return x[:, -1:].clone()


for request in range(16):
    x = torch.randn(4, 200 + 37 * (request * 7 % 5), 1024, device="cuda")
    for _token in range(5 + request % 4):
        x = forward(request, x)
