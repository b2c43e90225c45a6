"""DDP on one rank takes a snapshot of the weights after each epoch, to average them at the end.
The fault: every snapshot stays on the device."""

import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
with torch.device("cuda"):
    layer = nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 2)
# With these options DDP reads nothing back from the device, so the simulator runs it.
model = DistributedDataParallel(
    encoder, device_ids=[0], init_sync=False, find_unused_parameters=True
)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

snapshots = []
for _ in range(10):
    for _ in range(8):
        optimizer.zero_grad()
        model(torch.randn(8, 128, 768, device="cuda")).square().mean().backward()
        optimizer.step()
    if "fixed" in sys.argv:
        snapshots.append({name: weight.cpu() for name, weight in encoder.state_dict().items()})
    else:
        snapshots.append({name: weight.clone() for name, weight in encoder.state_dict().items()})

soup = {name: sum(each[name] for each in snapshots) / len(snapshots) for name in snapshots[0]}
encoder.load_state_dict(soup)
dist.destroy_process_group()
