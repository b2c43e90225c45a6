"""Lightning trains on crops, and dies in the first batch of its first validation, which takes whole
frames."""

import pytorch_lightning as pl
import torch
from torch import nn
from torch.utils.data import DataLoader


class Denoiser(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(4, 1024), nn.GELU(), nn.Linear(1024, 1024), nn.GELU(), nn.Linear(1024, 4)
        )

    def training_step(self, batch, index):
        return nn.functional.mse_loss(self.net(batch), batch)

    def validation_step(self, batch, index):
        self.log("error", nn.functional.mse_loss(self.net(batch), batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


crops = DataLoader([torch.zeros(1024, 4)] * 96, batch_size=8)
frames = DataLoader([torch.zeros(20000, 4)] * 16, batch_size=8)
pl.Trainer(
    accelerator="gpu",
    devices=1,
    max_epochs=2,
    num_sanity_val_steps=0,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
    enable_model_summary=False,
).fit(Denoiser(), crops, frames)
