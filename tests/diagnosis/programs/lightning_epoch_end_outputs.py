"""A Lightning autoencoder gathers its validation outputs for the end of the epoch.
Healthy: the list is cleared and the metric is reset in each epoch."""

import pytorch_lightning as pl
import torch
import torchmetrics
from torch import nn
from torch.utils.data import DataLoader


class Autoencoder(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(512, 4096), nn.GELU(), nn.Linear(4096, 2048))
        self.decoder = nn.Sequential(nn.Linear(2048, 4096), nn.GELU(), nn.Linear(4096, 512))
        self.similarity = torchmetrics.CosineSimilarity(reduction="mean")
        self.codes = []

    def training_step(self, rows, index):
        loss = nn.functional.mse_loss(self.decoder(self.encoder(rows)), rows)
        self.log("loss", loss, on_epoch=True)
        return loss

    def validation_step(self, rows, index):
        code = self.encoder(rows)
        self.codes.append(code)
        self.similarity.update(self.decoder(code), rows)

    def on_validation_epoch_end(self):
        self.log("spread", torch.cat(self.codes).std(0).mean())
        self.log("similarity", self.similarity.compute())
        self.codes.clear()
        self.similarity.reset()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


rows = torch.zeros(1024 * 16, 512)
trainer = pl.Trainer(
    accelerator="gpu",
    devices=1,
    max_epochs=4,
    accumulate_grad_batches=2,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
    enable_model_summary=False,
)
trainer.fit(Autoencoder(), DataLoader(rows, batch_size=1024), DataLoader(rows, batch_size=1024))
