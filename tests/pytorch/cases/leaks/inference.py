"""Inference with no optimizer and no marks, which keeps each answer on the GPU."""

import random

import torch
from torch import nn

random.seed(0)
model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
answers = {}
with torch.inference_mode():
    for request in range(60):
        x = torch.randn(random.randrange(100, 800), 1024).cuda()
        for _ in range(random.randrange(1, 4)):
            x = model(x)
        answers[request] = x.softmax(-1)  # culprit
