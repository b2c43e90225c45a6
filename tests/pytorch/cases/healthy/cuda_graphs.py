"""A whole training step captured in a CUDA graph, as PyTorch's manual shows it."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters(), capturable=True)
static_input = torch.randn(8192, 1024, device="cuda")


def train():
    loss = model(static_input).square().mean()
    loss.backward()
    optimizer.step()
    return loss.detach()


side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    for _ in range(3):
        optimizer.zero_grad()
        train()
torch.cuda.current_stream().wait_stream(side)

graph = torch.cuda.CUDAGraph()
optimizer.zero_grad()
with torch.cuda.graph(graph):
    static_loss = train()
for _ in range(20):
    static_input.copy_(torch.randn(8192, 1024, device="cuda"))
    graph.replay()
    static_loss.item()
