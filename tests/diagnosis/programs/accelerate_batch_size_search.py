"""accelerate lowers the batch size until a vision transformer fits.
Healthy: the failures are meant to be caught, and leave nothing behind."""

import timm
import torch
from accelerate import Accelerator, find_executable_batch_size
from torch.nn.functional import cross_entropy

accelerator = Accelerator()


@find_executable_batch_size(starting_batch_size=256)
def train(batch_size):
    accelerator.free_memory()
    model = timm.create_model("vit_base_patch16_224", depth=2, num_classes=10)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    model, optimizer = accelerator.prepare(model, optimizer)
    for _ in range(12):
        images = torch.randn(batch_size, 3, 224, 224, device=accelerator.device)
        labels = torch.randint(10, (batch_size,), device=accelerator.device)
        accelerator.backward(cross_entropy(model(images), labels))
        optimizer.step()
        optimizer.zero_grad()
    return batch_size


print("batch size", train())
