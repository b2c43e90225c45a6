"""Serves a compiled model from one CUDA graph for each batch size, captured on first use.
Healthy: there are only six sizes, so the graphs and their buffers stop growing."""

import random

import torch
from torch import nn

BUCKETS = (64, 128, 256, 512, 1024, 2048)
with torch.device("cuda"):
    model = nn.Sequential(nn.Linear(2048, 8192), nn.GELU(), nn.Linear(8192, 2048)).eval()
compiled = torch.compile(model, backend="aot_eager", dynamic=True)
pool, side = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
graphs = {}


def capture(size):
    inputs = torch.zeros(size, 2048, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            compiled(inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool, stream=side):
        outputs = compiled(inputs)
    return graph, inputs, outputs


@torch.no_grad()
def answer(rows):
    size = next(size for size in BUCKETS if size >= len(rows))
    if size not in graphs:
        graphs[size] = capture(size)
    graph, inputs, outputs = graphs[size]
    inputs[: len(rows)].copy_(rows)
    graph.replay()
    return outputs[: len(rows)].mean(1).cpu()


random.seed(0)
for _ in range(200):
    answer(torch.zeros(int(2 ** random.uniform(5, 11)), 2048))
