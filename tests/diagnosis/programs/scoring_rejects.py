"""Every fourth request is rejected. The exceptions go in a list, and their tracebacks keep the
requests' tensors."""

import torch
from torch import nn

encoder = nn.Linear(512, 4096).cuda()


@torch.inference_mode()
def score(request):
    hidden = encoder(torch.randn(2048, 512, device="cuda"))
    if request % 4 == 3:
        raise ValueError(f"request {request} has no label")
    return hidden.mean().item()


failures = []
for request in range(60):
    try:
        score(request)
    except ValueError as error:
        failures.append(error)
print(len(failures), "failed")
