"""Healthy: Lightning gathers small validation outputs for an epoch's score, and clears them each
epoch."""

import pytorch_lightning as pl
import torch
import torchmetrics
from torch import nn
from torch.utils.data import DataLoader


class Model(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(64, 2048), nn.GELU(), nn.Linear(2048, 2048), nn.GELU(), nn.Linear(2048, 64)
        )
        self.error, self.outputs = torchmetrics.MeanSquaredError(), []

    def training_step(self, batch, index):
        return nn.functional.mse_loss(self.net(batch), batch)

    def validation_step(self, batch, index):
        self.outputs.append(self.net(batch))
        self.error.update(self.outputs[-1], batch)

    def on_validation_epoch_end(self):
        self.log_dict({"spread": torch.cat(self.outputs).std(), "error": self.error.compute()})
        self.outputs.clear()
        self.error.reset()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


loader = DataLoader([torch.zeros(2048, 64)] * 10, batch_size=None)
pl.Trainer(
    accelerator="gpu",
    devices=1,
    max_epochs=5,
    accumulate_grad_batches=2,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
    enable_model_summary=False,
).fit(Model(), loader, loader)
