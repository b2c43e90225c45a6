"""FSDP on one rank, with mixed precision, activation checkpoints and gradient accumulation.
Healthy: gathered weights come and go on FSDP's own streams, and every step ends level."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.utils.checkpoint import checkpoint

MICRO_BATCHES = 4


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(2048), nn.Linear(2048, 8192), nn.GELU(), nn.Linear(8192, 2048)
        )

    def forward(self, rows):
        return rows + checkpoint(self.layers, rows, use_reentrant=False)


dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
with torch.device("cuda"):
    model = nn.Sequential(*[Block() for _ in range(4)])
policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
for part in (*model, model):
    fully_shard(part, mp_policy=policy)
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(8):
    for micro in range(MICRO_BATCHES):
        model.set_requires_gradient_sync(micro == MICRO_BATCHES - 1)
        loss = model(torch.randn(4096, 2048, device="cuda")).float().square().mean()
        (loss / MICRO_BATCHES).backward()
    optimizer.step()
    optimizer.zero_grad()
dist.destroy_process_group()
