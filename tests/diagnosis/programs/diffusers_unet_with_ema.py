"""Trains a UNet with accelerate, gradient accumulation and an average of the weights.
Healthy: the average is one copy, updated in place and swapped in for each validation."""

import torch
from accelerate import Accelerator
from diffusers import DDPMScheduler, UNet2DModel
from diffusers.training_utils import EMAModel
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader

accelerator = Accelerator(gradient_accumulation_steps=3)
with accelerator.device:
    unet = UNet2DModel(
        block_out_channels=(128, 384),
        down_block_types=("DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D"),
        layers_per_block=1,
    )
average = EMAModel(unet.parameters())
scheduler = DDPMScheduler()
optimizer = torch.optim.AdamW(unet.parameters(), lr=1e-4)
loader = DataLoader(torch.zeros(16 * 12, 3, 64, 64), batch_size=16)
unet, optimizer, loader = accelerator.prepare(unet, optimizer, loader)


def denoising_loss(images):
    noise = torch.randn_like(images)
    t = torch.randint(0, 1000, (len(images),), device=images.device)
    return mse_loss(unet(scheduler.add_noise(images, noise, t), t).sample, noise)


for epoch in range(3):
    for images in loader:
        with accelerator.accumulate(unet):
            accelerator.backward(denoising_loss(images))
            if accelerator.sync_gradients:
                accelerator.clip_grad_norm_(unet.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        if accelerator.sync_gradients:
            average.step(unet.parameters())
    average.store(unet.parameters())
    average.copy_to(unet.parameters())
    with torch.no_grad():
        print(epoch, denoising_loss(images).item())
    average.restore(unet.parameters())
