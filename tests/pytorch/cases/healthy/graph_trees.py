"""CUDA graph trees free a graph's inputs and outputs, and use their addresses at each replay."""

import ctypes
import sys

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 1024)).cuda()
fast = torch.compile(model, backend="cudagraphs")
batch = torch.randn(4096, 1024, device="cuda")
with torch.no_grad():
    for _ in range(8):
        torch.compiler.cudagraph_mark_step_begin()
        fast(batch).cpu()

if "use-after-free" in sys.argv:
    # A graph names the weights too, but they are not in its pool.
    address = ctypes.c_void_p(model[0].weight.data_ptr())
    model[0].weight.untyped_storage().resize_(0)
    ctypes.CDLL("libcuda.so.1").cuMemsetD8_v2(address, 0, ctypes.c_size_t(16))  # culprit
