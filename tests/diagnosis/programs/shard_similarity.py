"""Twelve shards are normalised once, with temporaries. Then the matrix of all pairs is simply too
large."""

import torch

shards = []
for _part in range(12):
    raw = torch.randn(4096, 2048, device="cuda")
    centred = raw - raw.mean(0)
    shards.append((centred / centred.norm(dim=1, keepdim=True)).half())
del raw, centred
corpus = torch.cat(shards)
similarity = corpus @ corpus.T
