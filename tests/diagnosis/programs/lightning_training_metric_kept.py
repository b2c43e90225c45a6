"""A Lightning module tracks the cosine similarity of its training predictions.
The fault: the metric stores every batch, and is computed each epoch but never reset."""

import sys

import pytorch_lightning as pl
import torch
import torchmetrics
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Student(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(128, 4096), nn.GELU(), nn.Linear(4096, 2048))
        self.similarity = torchmetrics.CosineSimilarity(reduction="mean")

    def training_step(self, batch, index):
        predicted = self.net(batch[0])
        self.similarity.update(predicted.detach(), batch[1])
        return nn.functional.mse_loss(predicted, batch[1])

    def on_train_epoch_end(self):
        self.log("similarity", self.similarity.compute())
        if "fixed" in sys.argv:
            self.similarity.reset()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


data = TensorDataset(torch.zeros(512 * 10, 128), torch.zeros(512 * 10, 2048))
trainer = pl.Trainer(
    accelerator="gpu",
    devices=1,
    max_epochs=8,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
    enable_model_summary=False,
)
trainer.fit(Student(), DataLoader(data, batch_size=512))
