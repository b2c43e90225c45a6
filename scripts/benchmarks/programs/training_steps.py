"""Trains a small transformer, a few steps at a time, and answers with their CPU time.

Standard input is a socket, unless `--steps` says how many to train.
"""

import argparse
import socket
import time

import torch
from torch import nn

# Layers, width and optimizer.
MODELS = {"wide": (4, 256, torch.optim.Adam), "deep": (6, 128, torch.optim.AdamW)}
RECORDERS: dict[str, dict[str, object]] = {
    "all": {"max_entries": 100_000},
    "python": {"max_entries": 100_000, "stacks": "python"},
    "unlimited": {},
}

parser = argparse.ArgumentParser()
parser.add_argument("--model", choices=MODELS, default="wide")
parser.add_argument("--recorder", choices=RECORDERS, help="turns on PyTorch's own")
parser.add_argument("--steps", type=int)
options = parser.parse_args()
if options.recorder:
    torch.cuda.memory._record_memory_history(**RECORDERS[options.recorder])

layers, width, optimizer_class = MODELS[options.model]
layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
parts = nn.Embedding(2000, width), nn.TransformerEncoder(layer, layers), nn.Linear(width, 2000)
model = nn.Sequential(*parts).cuda()
optimizer = optimizer_class(model.parameters())


def train(steps: int) -> float:
    start = time.process_time()
    for _ in range(steps):
        tokens = torch.randint(2000, (16, 128)).cuda()
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        optimizer.step()
        loss.item()
    return (time.process_time() - start) / steps


if options.steps:
    train(options.steps)
else:
    with socket.socket(fileno=0).makefile("rw") as channel:
        while request := channel.readline():
            print(train(int(request)), file=channel, flush=True)
