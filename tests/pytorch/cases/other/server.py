"""A server shaped like vLLM, which SIGTERM ends. With `leak`, each request leaves a tensor."""

import json
import os
import random
import signal
import sys

import torch
from torch import nn

torch.set_grad_enabled(False)
random.seed(0)
model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()

# A profiling pass at the largest batch decides how much is left for the KV cache.
model(torch.zeros(8192, 1024, device="cuda"))
torch.cuda.empty_cache()
free, total = torch.cuda.mem_get_info()
slots = (int(total * 0.9) - (total - free)) // (4 * 4096)
kv_cache = [torch.zeros(slots, 1024, device="cuda") for _ in range(4)]

static_input = torch.zeros(256, 1024, device="cuda")
pool = torch.cuda.graph_pool_handle()
graphs = {}
for size in [256, 128, 96, 64, 48, 32, 16, 8, 4, 2, 1]:
    model(static_input[:size])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool):
        graphs[size] = graph, model(static_input[:size])

finished = []


def serve(prompt_tokens, batch, new_tokens):
    hidden = model(torch.zeros(prompt_tokens, 1024, device="cuda"))
    start = random.randrange(slots - prompt_tokens)
    for layer in kv_cache:
        layer[start : start + prompt_tokens] = hidden
    graph, output = graphs[min(size for size in graphs if size >= batch)]
    for _ in range(new_tokens):
        static_input[:batch] = kv_cache[0][:batch]
        graph.replay()
        output[:batch].argmax(-1).tolist()
    scores = hidden.log_softmax(-1)  # culprit
    if "leak" in sys.argv:
        finished.append(scores)


for _ in range(80):
    serve(random.randrange(16, 600), random.randrange(1, 200), random.randrange(1, 12))

with open("stats.json", "w") as file:
    json.dump([torch.cuda.memory_stats()], file)
os.kill(os.getpid(), signal.SIGTERM)
