"""Prefetches batches on a side stream: rightly, and then with each of two mistakes."""

import torch

host = torch.zeros(1 << 20, pin_memory=True)
kept = torch.empty(1 << 20, device="cuda")
side = torch.cuda.Stream()


def prefetch() -> torch.Tensor:
    with torch.cuda.stream(side):
        return host.to("cuda", non_blocking=True)


for _ in range(5):
    batch = prefetch()
    torch.cuda.current_stream().wait_stream(side)
    batch.record_stream(torch.cuda.current_stream())
    kept.copy_(batch)
del batch
torch.cuda.synchronize()

batch = prefetch()
kept.copy_(batch)  # no wait
torch.cuda.synchronize()
del batch
torch.cuda.empty_cache()

batch = prefetch()
torch.cuda.current_stream().wait_stream(side)
kept.copy_(batch)
del batch
with torch.cuda.stream(side):
    batch = host.to("cuda", non_blocking=True)  # no record_stream
torch.cuda.synchronize()
