"""A CNN loop with two wasteful lifetimes: `scratch` is never used by any kernel, and
`warmup` is last used before the loop but stays referenced. Steps are marked with NVTX."""

import torch
from torch import nn

torch.backends.cudnn.enabled = False
model = nn.Sequential(
    nn.Conv2d(3, 32, 3),
    nn.BatchNorm2d(32),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(32, 10),
).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
scratch = torch.empty(64 << 20, device="cuda")
warmup = torch.randn(4096, 4096, device="cuda")
scale = warmup.mean()
for step in range(10):
    torch.cuda.nvtx.range_push(f"step {step}")
    images = torch.randn(8, 3, 64, 64).cuda() * scale
    optimizer.zero_grad()
    model(images).square().mean().backward()
    optimizer.step()
    torch.cuda.nvtx.range_pop()
print(f"allocated={torch.cuda.memory_allocated()}")
