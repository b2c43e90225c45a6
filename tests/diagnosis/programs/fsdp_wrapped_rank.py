"""Healthy: one rank of four under the wrapper FSDP, with mixed precision, clipping and
evaluation."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel, MixedPrecision
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from torch.testing._internal.distributed.fake_pg import FakeStore


class Block(nn.Sequential):
    def __init__(self):
        super().__init__(
            nn.LayerNorm(1024), nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)
        )


dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=4)
with torch.device("cuda"):
    model = nn.Sequential(*[Block() for _ in range(6)])
model = FullyShardedDataParallel(
    model,
    auto_wrap_policy=ModuleWrapPolicy({Block}),
    device_id=0,
    mixed_precision=MixedPrecision(param_dtype=torch.bfloat16),
)
optimizer = torch.optim.AdamW(model.parameters())
for step in range(12):
    model(torch.randn(4096, 1024, device="cuda")).square().mean().backward()
    model.clip_grad_norm_(1.0)
    optimizer.step()
    optimizer.zero_grad()
    if step % 4 == 3:
        with torch.no_grad():
            for _ in range(3):
                model(torch.randn(4096, 1024, device="cuda")).mean().item()
dist.destroy_process_group()
