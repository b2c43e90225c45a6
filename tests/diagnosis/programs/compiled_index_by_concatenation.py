"""Embeds a corpus with a compiled model.
The fault: each batch is concatenated to the index, which needs the old and the new one at once."""

import sys

import torch
from torch import nn

BATCHES, ROWS, WIDTH = 40, 4096, 2048
with torch.device("cuda"):
    model = nn.Sequential(nn.Linear(256, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH)).eval()
embed = torch.compile(model, backend="aot_eager")

fixed = "fixed" in sys.argv
index = torch.empty(BATCHES * ROWS if fixed else 0, WIDTH, device="cuda")
with torch.no_grad():
    for batch in range(BATCHES):
        vectors = embed(torch.zeros(ROWS, 256).cuda())
        if fixed:
            index[batch * ROWS : (batch + 1) * ROWS] = vectors
        else:
            index = torch.cat([index, vectors])
    print((index @ vectors[0]).argmax().item())
