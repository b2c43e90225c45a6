"""Trains a UNet, and samples a preview after each epoch.
The fault: sampling runs with gradients on, so it holds the activations of all its steps."""

import sys

import torch
from diffusers import DDIMScheduler, UNet2DModel
from torch.nn.functional import mse_loss

with torch.device("cuda"):
    unet = UNet2DModel(
        block_out_channels=(128, 256),
        down_block_types=("DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D"),
        layers_per_block=1,
    )
scheduler = DDIMScheduler()
optimizer = torch.optim.AdamW(unet.parameters(), lr=1e-4)


def train_epoch():
    unet.train()
    for _ in range(6):
        images = torch.zeros(8, 3, 64, 64).cuda()
        noise, t = torch.randn_like(images), torch.randint(1000, (8,), device="cuda")
        mse_loss(unet(scheduler.add_noise(images, noise, t), t).sample, noise).backward()
        optimizer.step()
        optimizer.zero_grad()


def preview():
    unet.eval()
    sample = torch.randn(4, 3, 64, 64, device="cuda")
    scheduler.set_timesteps(12)
    for t in scheduler.timesteps:
        predicted = unet(sample, t).sample
        sample = scheduler.step(predicted, t, sample).prev_sample
    return sample.detach().cpu()


if "fixed" in sys.argv:
    preview = torch.no_grad()(preview)
for epoch in range(3):
    train_epoch()
    torch.save(preview(), f"preview-{epoch}.pt")
