"""Memory of every category, in amounts that are easy to tell apart. The argument is NCCL."""

import ctypes
import sys

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 4096, False), nn.ReLU(), nn.Linear(4096, 1024, False))
model.cuda()  # parameters
unexplained = torch.zeros(3 << 20, dtype=torch.uint8, device="cuda")  # other
nccl = ctypes.CDLL(sys.argv[1])
assert nccl.ncclCommInitRank(ctypes.c_size_t(50 << 20), ctypes.byref(ctypes.c_uint64())) == 0
optimizer = torch.optim.Adam(model.parameters())
for step in range(1, 9):
    with torch.profiler.record_function("train"):
        x = torch.zeros(16384 if step == 5 else 4096, 1024).cuda()  # inputs
        with torch.profiler.record_function("forward"), torch.cuda.nvtx.range("model"):
            loss = model(x).sum()  # activations
        optimizer.zero_grad(set_to_none=False)
        loss.backward()  # gradients
        optimizer.step()  # optimizer_state
    del x, loss
