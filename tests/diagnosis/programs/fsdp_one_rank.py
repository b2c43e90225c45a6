"""FSDP: forward and backward fit, and Adam's state does not. It dies in the first optimizer
step."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
with torch.device("cuda"):
    model = nn.Sequential(*[nn.Sequential(nn.Linear(4096, 4096), nn.SiLU()) for _ in range(12)])
for block in model:
    fully_shard(block)
fully_shard(model)
optimizer = torch.optim.AdamW(model.parameters())
for _step in range(10):
    model(torch.randn(16, 4096, device="cuda")).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
