"""torch.load with no map_location puts a whole training checkpoint on the card for a moment. It
sets the peak."""

import os

import torch
from torch import nn

net = nn.Sequential(*[nn.Linear(2048, 2048) for _ in range(8)])
# Stands in for the training job, which saved from the GPU.
torch.serialization.register_package(0, lambda storage: "cuda:0", lambda storage, location: None)
moments = [{k: torch.zeros_like(v) for k, v in net.state_dict().items()} for _ in range(2)]
torch.save({"model": net.state_dict(), "optimizer": moments}, "last.pt")

net.cuda().eval()
net.load_state_dict(torch.load("last.pt")["model"])
os.remove("last.pt")
with torch.no_grad():
    for _request in range(30):
        net(torch.randn(128, 2048, device="cuda")).sum().item()
