"""Streams that make the pool reserve many times what is in use, and the fixes for them."""

import torch
from scenarios import batch, mlp, run


def on_new_streams(work, fix):
    shared = torch.cuda.Stream()
    for _ in range(40):
        with torch.cuda.stream(shared if fix else torch.cuda.Stream()):
            work()


def new_streams(fix):
    on_new_streams(lambda: batch(8192), fix)


@torch.no_grad()
def workspaces(fix):
    model = mlp(64)
    on_new_streams(lambda: model(batch(8, 64)), fix)


def recorded(fix):
    own, side = torch.cuda.current_stream(), torch.cuda.Stream()
    for _ in range(40):
        rows = batch(8192)
        side.wait_stream(own)
        with torch.cuda.stream(side):
            rows.mul_(2)
        if fix:
            own.wait_stream(side)
        else:
            rows.record_stream(side)
        del rows


run(globals())
