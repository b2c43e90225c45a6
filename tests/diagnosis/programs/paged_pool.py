"""Healthy: a server measures one pass, then fills 95% of the card with cache pages on purpose, and
serves from them."""

import torch
from torch import nn

torch.set_grad_enabled(False)
net = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)).cuda()
net(torch.randn(512, 1024, device="cuda"))
free, total = torch.cuda.mem_get_info()
slots = int(free - 0.05 * total) // (24 * 512 * 1024 * 4)
pages = []
for _layer in range(24):
    pages.append(torch.zeros(slots, 512, 1024, device="cuda"))
for request in range(30):
    x = torch.randn(512, 1024, device="cuda")
    for page in pages:
        page[request % slots] = x = net(x + page[(request - 1) % slots])
