"""Trains with a leak for so many seconds, beside so many Python objects, and then fails.

Prints the MiB by which the failure's census raised the process's resident size.
"""

import contextlib
import sys
import time
from pathlib import Path

import torch
from torch import nn


def status_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


seconds, objects = float(sys.argv[1]), int(sys.argv[2])
data_set = [{"tokens": [row]} for row in range(objects // 2)]
model = nn.Sequential(*[nn.TransformerEncoderLayer(128, 4, 256) for _ in range(4)]).cuda()
optimizer = torch.optim.AdamW(model.parameters())
losses = []
end = time.monotonic() + seconds
while time.monotonic() < end:
    optimizer.zero_grad()
    loss = model(torch.empty(16, 8, 128, device="cuda")).mean()
    loss.backward()
    optimizer.step()
    losses.append(loss.detach())
    # A real step waits for its GPU.
    time.sleep(0.05)

Path("/proc/self/clear_refs").write_text("5")
before = status_mib("VmRSS")
with contextlib.suppress(torch.OutOfMemoryError):
    torch.empty(1 << 40, device="cuda")
print(status_mib("VmHWM") - before)
