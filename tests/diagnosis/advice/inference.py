"""A forward pass that runs out of memory on a card of 512 MiB, in a file with no training."""

import sys

import torch
from scenarios import batch, mlp


def with_gradients(fix):
    modes = {
        "": torch.enable_grad,
        "no_grad": torch.no_grad,
        "inference_mode": torch.inference_mode,
    }
    with modes[fix]():
        mlp(256, 24)(batch(16384, 256))


@torch.no_grad()
def large_batch(fix):
    model = torch.nn.Sequential(torch.nn.Linear(16, 4096), torch.nn.GELU()).cuda()
    for piece in batch(20_000, 16).chunk(4 if fix else 1):
        model(piece)


# Not through `scenarios.run`, whose file trains.
globals()[sys.argv[1]]("".join(sys.argv[2:]))
