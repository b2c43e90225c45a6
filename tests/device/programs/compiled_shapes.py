"""Gives a model that runs as CUDA graphs 48 batch sizes, padded to a multiple of the argument."""

import sys

import torch

torch._dynamo.config.recompile_limit = 64
multiple = int(sys.argv[1])
model = torch.compile(torch.nn.Linear(8, 8).cuda(), backend="cudagraphs", dynamic=False)
with torch.no_grad():
    for size in range(2, 50):
        for _ in range(3):
            torch.compiler.cudagraph_mark_step_begin()
            model(torch.ones(size + -size % multiple, 8, device="cuda"))  # call
