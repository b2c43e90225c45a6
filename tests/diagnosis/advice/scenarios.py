"""What the scenarios share. Each is a function of the fix to apply, which is "" for none."""

import sys
import tempfile

import torch
from torch import nn


def run(scenarios):
    name, *fix = sys.argv[1:]
    scenarios[name]("".join(fix))


def mlp(width=1024, depth=2, **options):
    blocks = [
        nn.Sequential(nn.Linear(width, width, device="cuda", **options), nn.GELU())
        for _ in range(depth)
    ]
    return nn.Sequential(*blocks)


def batch(rows=2048, width=1024, **options):
    return torch.randn(rows, width, device="cuda", **options)


def train(model, optimizer, x):
    optimizer.zero_grad()
    output = model(x)
    output.square().mean().backward()
    optimizer.step()
    return output


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.1)


def llama(layers=2, vocabulary=1000, width=512):
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=layers,
        num_attention_heads=4,
        pad_token_id=1,
    )
    with torch.device("cuda"):
        return LlamaForCausalLM(config)


def generate(model, sequences, prompt, tokens):
    # On the simulator the flag that ends generation is always 0.
    ticks = iter(range(tokens, -1, -1))
    model._has_unfinished_sequences = lambda *_, **__: next(ticks) > 0
    ids = torch.full((sequences, prompt), 5).cuda()
    return model.generate(ids, max_new_tokens=tokens, do_sample=False, return_dict_in_generate=True)


def trainer(model, rows, arguments, **options):
    from accelerate import Accelerator
    from transformers import Trainer, TrainingArguments

    # It reads sizes back from the device, which on the simulator are 0.
    Accelerator.pad_across_processes = lambda _, tensor, **__: tensor
    data = [{"input_ids": torch.full((256,), 5), "labels": torch.full((256,), 5)}] * rows
    quiet = {"report_to": "none", "save_strategy": "no", "disable_tqdm": True}
    settings = TrainingArguments(tempfile.mkdtemp(), max_steps=2, **quiet, **arguments)
    return Trainer(model, settings, train_dataset=data, eval_dataset=data, **options)


def fit(module, rows, batches, **options):
    import pytorch_lightning as pl

    data = torch.utils.data.TensorDataset(torch.zeros(rows * batches, 16))
    loader = torch.utils.data.DataLoader(data, batch_size=rows)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    pl.Trainer(accelerator="gpu", devices=1, **quiet, **options).fit(module, loader, loader)


def lightning_module(net):
    import pytorch_lightning as pl

    class Module(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = net

        def configure_optimizers(self):
            return sgd(self)

        def training_step(self, batch, _index):
            return self.net(batch[0]).square().mean()

        def validation_step(self, batch, _index):
            pass

    return Module
