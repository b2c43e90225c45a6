"""Loads a data set onto the device shard by shard, and cross-validates on it.
Healthy: every fold reads the shards, and each fold's model goes when the fold ends."""

import torch
from torch import nn
from torch.nn.functional import cross_entropy

FOLDS = 5
shards = []
for _ in range(30):
    features = torch.zeros(4096, 1024).cuda()
    features = (features - features.mean(0)) / (features.std(0) + 1e-6)
    shards.append((features, torch.zeros(4096, dtype=torch.long).cuda()))


def run_fold(fold):
    with torch.device("cuda"):
        model = nn.Sequential(nn.Linear(1024, 4096), nn.ReLU(), nn.Dropout(), nn.Linear(4096, 20))
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        for index, (features, labels) in enumerate(shards):
            if index % FOLDS != fold:
                optimizer.zero_grad()
                cross_entropy(model(features), labels).backward()
                optimizer.step()
    model.eval()
    with torch.no_grad():
        return sum(cross_entropy(model(x), y).item() for x, y in shards[fold::FOLDS])


print([run_fold(fold) for fold in range(FOLDS)])
