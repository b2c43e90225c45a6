"""Sleep mode by torch_memory_saver, in the hook mode that is given."""

import os
import sys

import torch
from torch_memory_saver import torch_memory_saver as saver

saver.hook_mode = sys.argv[1]
with saver.region():
    cache = [torch.ones(1 << 28, device="cuda") for _ in range(5)]
for _ in range(12):
    for layer in cache:
        layer.add_(1)
    saver.pause()
    torch.ones(1 << 30, device="cuda").add_(1)
    torch.cuda.empty_cache()
    saver.resume()
os._exit(0)  # in `torch` mode it ends the process if its pool is freed outside a region
