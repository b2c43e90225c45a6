"""A list-state torchmetric is never reset."""

import pytorch_lightning as pl
import torch
import torchmetrics
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

loader = DataLoader(
    TensorDataset(torch.zeros(256 * 12, 64), torch.zeros(256 * 12, dtype=torch.long)),
    batch_size=256,
)
quiet = {
    "accelerator": "gpu",
    "devices": 1,
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


class Base(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(64, 2048), nn.GELU(), nn.Linear(2048, 2048), nn.GELU(), nn.Linear(2048, 10000)
        )

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


class Model(Base):
    def __init__(self):
        super().__init__()
        self.auroc = torchmetrics.AUROC(task="multiclass", num_classes=10000, validate_args=False)

    def training_step(self, batch, index):
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch, index):
        self.auroc.update(self.net(batch[0]), batch[1])


pl.Trainer(**quiet, max_epochs=5).fit(Model(), loader, loader)
