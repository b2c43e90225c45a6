"""Latent diffusion with guidance, for several prompts.
Healthy: the solver's history is bounded, and each picture's decoding is a spike that it needs."""

import torch
from diffusers import AutoencoderKL, DPMSolverMultistepScheduler, UNet2DConditionModel

with torch.device("cuda"):
    unet = UNet2DConditionModel(
        block_out_channels=(320, 640),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=768,
    ).eval()
    vae = AutoencoderKL(
        block_out_channels=(128, 256, 256),
        down_block_types=("DownEncoderBlock2D",) * 3,
        up_block_types=("UpDecoderBlock2D",) * 3,
    ).eval()
scheduler = DPMSolverMultistepScheduler()


@torch.no_grad()
def draw(text, count=4):
    context = torch.cat([torch.zeros_like(text), text]).repeat_interleave(count, dim=0)
    latents = torch.randn(count, 4, 64, 64, device="cuda")
    scheduler.set_timesteps(12)
    for t in scheduler.timesteps:
        plain, prompted = unet(torch.cat([latents] * 2), t, context).sample.chunk(2)
        latents = scheduler.step(plain + 7.5 * (prompted - plain), t, latents).prev_sample
    pictures = vae.decode(latents / vae.config.scaling_factor).sample
    return (pictures / 2 + 0.5).clamp(0, 1).cpu()


gallery = [draw(torch.randn(1, 77, 768).cuda()) for _ in range(5)]
