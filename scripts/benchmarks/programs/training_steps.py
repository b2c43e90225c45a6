"""Trains a small transformer, a few steps at a time, and answers with their CPU time.

Standard input is a socket. With `history`, PyTorch's own recorder is on. With a number, it
trains that many steps and ends.
"""

import socket
import sys
import time

import torch
from torch import nn

if "history" in sys.argv:
    torch.cuda.memory._record_memory_history()

layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
parts = nn.Embedding(2000, 256), nn.TransformerEncoder(layer, 4), nn.Linear(256, 2000)
model = nn.Sequential(*parts).cuda()
optimizer = torch.optim.Adam(model.parameters())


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


if sys.argv[-1].isdigit():
    train(int(sys.argv[-1]))
else:
    with socket.socket(fileno=0).makefile("rw") as channel:
        while request := channel.readline():
            print(train(int(request)), file=channel, flush=True)
