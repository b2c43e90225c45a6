"""Fine-tunes a timm model's head and then all of it, with validation after each epoch.
Healthy: memory steps up once when the body thaws, and only the best weights are kept."""

import copy

import timm
import torch
from timm.optim import create_optimizer_v2
from torch.nn.functional import cross_entropy

with torch.device("cuda"):
    model = timm.create_model("resnet18", num_classes=100)
model.requires_grad_(False)
model.get_classifier().requires_grad_(True)
optimizer = create_optimizer_v2(model.parameters(), "adamw", lr=1e-3)


def batches(count, size):
    images, labels = torch.zeros(size, 3, 160, 160), torch.zeros(size, dtype=torch.long)
    for _ in range(count):
        yield images.cuda(), labels.cuda()


@torch.no_grad()
def validate():
    model.eval()
    right = [(model(images).argmax(1) == labels).float() for images, labels in batches(5, 128)]
    return torch.cat(right).mean().item()


best_score, best_weights = -1.0, None
for epoch in range(6):
    if epoch == 2:
        model.requires_grad_(True)
    model.train()
    for images, labels in batches(8, 64):
        optimizer.zero_grad()
        cross_entropy(model(images), labels).backward()
        optimizer.step()
    score = validate()
    if score >= best_score:
        best_score, best_weights = score, copy.deepcopy(model.state_dict())
model.load_state_dict(best_weights)
