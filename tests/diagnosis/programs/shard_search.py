"""Healthy: twelve shards are built with temporaries, and then searched in chunks on two fixed
streams."""

import torch

shards = []
for _part in range(12):
    raw = torch.randn(8192, 2048, device="cuda")
    centred = raw - raw.mean(0)
    shards.append((centred / centred.norm(dim=1, keepdim=True)).half())
del raw, centred
streams = [torch.cuda.Stream(), torch.cuda.Stream()]
torch.cuda.synchronize()
for query in range(20):
    with torch.cuda.stream(streams[query % 2]):
        q = torch.randn(256, 2048, device="cuda", dtype=torch.half)
        torch.stack([(q @ shard.T).amax(1) for shard in shards]).amax(0).cpu()
